# Cloud clients have too many services to list, so their commands are matched by verb.
aws:
  switches: --version --no-cli-pager --no-paginate --no-sign-request
  values: --region --profile --output --query --color
  shares_flags: true
  alone: true
  unless:  # it accepts any prefix of a long flag
    "--e --en --end --e=* --en=* --end=* --endp* http*://* --*=http*://*": network
    "*file://* *fileb://* --cli-* --no-v* --ca --ca-* --ca=*": unknown
    --w --wi --wit --with --with- --with-d* --include-v* --d --de --deb*: credentials
  commands:
    configure: {commands: {list list-profiles: {}, "*": {does: credentials}}}
    history: {does: credentials}
    s3:
      commands:
        ls: {switches: --recursive --human-readable --summarize, values: --page-size, rest: text}
        presign: {does: credentials}
        "*": {does: changes}
    cloudfront:  # unlike Lambda's, its `get-function` writes a file
      commands:
        get-function get-connection-function: {does: changes}
        get-* describe-* list-*: {any_flags: many values}
        "*": {does: changes}
    "*":
      commands:
        get-queue-url list-secrets describe-secret list-secret-version-ids get-account-password-policy get-credential-report: &read
          any_flags: many values
        ? >-
          *secret* *password* *credential* *token* *login* *-auth *-auth-* *private-key* *api-key*
          *presigned* *-url *signin *signin-* *access-details* *key-pair *stream-key* describe-user-pool-client
          *-key-material get-connection get-connections get-parameters-for-* *activation-code*
          get-instance-access get-compute-access get-data-access describe-vpn-connections get-id
          get-usage-plan-key* get-vpn-connection-device-sample-configuration get-registration-code
          describe-virtual-interfaces describe-router-configuration get-bot list-bots get-oidc-info
          get-opentdf-config get-session-endpoint get-ingest-configuration get-dashboard-for-job-run
          get-buyer-dashboard
        : {does: credentials}
        # These write the reply to a file, or use something up.
        ? >-
          get-object get-object-torrent get-job-output get-export get-sdk get-media* get-clip get-*-block
          get-configuration get-latest-configuration get-*-asset get-thing-shadow get-map-* get-*tile
          get-glyphs get-sprites get-static-map get-style-descriptor get-read-set get-reference
          get-image-frame get-image-set-metadata get-*-content get-work-unit-results get-profile
          get-code-binding-source get-position-estimate *-thumbnail get-sol-*-descriptor get-game-session-log
          get-hosted-configuration-version get-introspection-schema get-lineage-event
          get-resource-position
        : {does: changes}
        get-*: {any_flags: one value}  # a second word may be a file to write
        describe-* list-* batch-get-* batch-describe-* search-* lookup-* head-* filter-log-events scan query: *read
        wait: {any_flags: many values, operands: [text]}
        validate-template simulate-custom-policy simulate-principal-policy: *read
        tail: {any_flags: one value, rest: text}
        "*": {does: changes}
gcloud:
  switches: -q --quiet --version
  values: --project --format --region --zone --verbosity
  shares_flags: true
  alone: true
  unless:
    "http*://* --*=http*://*": network
    --log-http --*token* --show-* --*secret* --*password*: credentials
    --*-file --*-file=* --*-dir* --*destination* --output* --*-path* --impersonate*: unknown
  commands:
    auth: {commands: {list: {}, "*": {does: credentials}}}
    config: {groups: configurations, commands: {list get get-value describe: {rest: text}, "*": {does: changes}}}
    info version: {}
    alpha beta preview docker init feedback survey help components: {does: unknown}
    "*":
      # A resource may be named `list`, so only words shaped like a group may come before a verb.
      groups: >-
        *s *-config vpn armor ssl android attached azure bare-metal binauthz cloudrun composite config
        container content controller data dns-forwarding docker dry-run etd fleet hcx hub identity-service
        manage managed mesh model-garden networking nsx os-inventory os-login policycontroller project-info
        sbom sha shared-vpc sole-tenancy storage tcp threat-prevention tpu-vm unmanaged uptime vmware
      commands:
        "*credential* *token* *secret* *password* access *key-string *auth-string oauth-clients": {does: credentials}
        ? >-
          list describe list-* describe-* read ls search-* get-*iam-policy get-health get-ancestors get-status
          get-server-config get-serial-port-output get-effective-firewalls get-named-ports get-host-project
          get-nat-*-info get-upgrade-info get-operation get-history
        : {any_flags: many values, rest: text}
        ? &changing >-
          abandon* add add-* apply* approve* attach attach-* bind* build call cancel* clear* clone* config-ssh configure* connect
          copy* cp create* delete* deploy detach* disable* download* drain* enable* exec execute* export*
          flush* generate* get-* grant* import* insert* install* invoke* login logout mark* migrate* modify* move* mv patch*
          promote* publish* purge* push put* rebuild* recreate* refresh* report-* resolve* regenerate* remove* renew* replace* reset*
          resize* restart* restore* resume* revoke* rm rollback* rotate* run scale* scp send* set set-* sign*
          simulate* ssh start* stop* submit* suspend* sync* undelete* unset* up update* upgrade* upload* wait* write*
          alter* capture deallocate dismiss failover* perform-* reapply reboot redeploy reimage swap upsert*
        : {does: changes}
az:
  switches: --version --only-show-errors
  values: -o -g -n -l --output --query --subscription
  shares_flags: true
  alone: true
  unless:
    "*://* --*endpoint* --*name=*.* [!/[{-]*.*[/#?]*": network
    --d --de --deb* --show-[cs]* --*secret* --*password* --*token* --*key* --include-s* --connection-s*: credentials
    "@* *=@* --f --fi --fil --file --file=* --file-* --dest* --output-*": unknown
  commands:
    version: {}
    iot: {does: credentials}  # its policies and devices are shown with their keys
    rest login logout find interactive feedback upgrade configure config extension: {does: unknown}
    "*":
      groups: "*"
      commands:
        ? >-
          *secret* *credential* *token* *password* *keys *-key key *connection-string* *sas* appsettings
          *publishing* *-url auth kv storage-account
        : {does: credentials}
        list show list-* show-* exists get-instance-view get-versions get-upgrades check-name:
          {any_flags: many values, switches: -d, values: -c -r -s}
        *changing : {does: changes}
