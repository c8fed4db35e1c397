# For agents with a database: queries that only read go ahead, and a person decides the rest.
# To change a setting:  include: [{read-only-sql: {tools: [ask_warehouse], dialects: [snowflake]}}]
settings:
  # The tools that run SQL, and the arguments that may hold it.
  tools: [sql, query, run_sql, run_query, execute_sql, execute_query, read_query]
  arguments: [sql, query, statement]
  # A query must be a read in each of these, since they quote differently. Name your own.
  dialects: [postgres, mysql, sqlite, tsql]

rules:
  - name: "read-only-sql: reads"
    when: >
      key in ${tools} && ${arguments}.exists(name, name in values)
      && ${arguments}.all(name, !(name in values)
        || ${dialects}.all(dialect, sql(values[name], dialect).read_only))
      && size(${dialects}) > 0
    decide: {decision: approve}
    lifts_deny: false

  - name: "read-only-sql: changes"
    when: >
      key in ${tools} && (!${arguments}.exists(name, name in values)
      || ${arguments}.exists(name, name in values
        && ${dialects}.exists(dialect, !sql(values[name], dialect).read_only)))
    ask: true
    reason: It is not certain to only read.
    lifts_deny: false
