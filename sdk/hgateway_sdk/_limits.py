"""The largest question that Slack can show and take an answer to without losing text."""

MAX_BODY_BYTES = 1024 * 1024
MAX_CONTENT_BYTES = 120_000
MAX_TEXT = 30_000
MAX_LABEL = 300
MAX_HINT = 1_000
MAX_KEY = 200
MAX_CHOICES = 20
MAX_OPTIONS = 500
MAX_FIELDS = 50
MAX_RECIPIENTS = 50
MAX_TTL_SECONDS = 366 * 24 * 3600
