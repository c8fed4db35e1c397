"""The gateway's settings, from the environment and then `.env`."""

from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from .errors import StartupError


def http_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an address that starts with http:// or https://")
    return url


HttpUrl = Annotated[str, AfterValidator(http_url)]
Positive = Annotated[float, Field(gt=0, le=36_500)]


class Settings(BaseSettings):
    """Each field is the variable of the same name, in upper case."""

    model_config = SettingsConfigDict(
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        str_strip_whitespace=True,
    )

    slack_bot_token: SecretStr | None = None
    slack_app_token: SecretStr | None = None
    slack_signing_secret: SecretStr | None = None
    slack_api_url: HttpUrl = "https://slack.com/api/"

    redis_url: SecretStr | None = None
    hgateway_redis_prefix: Annotated[str, Field(pattern=r"^[\w.:-]{1,64}$")] = "hgateway"
    hgateway_data_dir: Path = Path(".hgateway")

    hgateway_config: Path | None = None
    hgateway_agent_api_key: SecretStr | None = None
    hgateway_langgraph_url: HttpUrl | None = None
    hgateway_langgraph_api_key: SecretStr | None = None
    hgateway_default_channel: str | None = None
    hgateway_alert_channel: str | None = None
    hgateway_admin_token: SecretStr | None = None

    port: Annotated[int, Field(ge=0, le=65535)] = 3000
    hgateway_retention_days: Positive = 30
    hgateway_audit_retention_days: Positive = 400
    hgateway_lease_seconds: Annotated[float, Field(ge=0.5, le=600)] = 15
    hgateway_slack_pacing: bool = True
    hgateway_log_level: Literal["debug", "info", "warning", "error"] = "info"
    hgateway_log_format: Literal["auto", "json", "console"] = "auto"


def load_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**overrides)
    except ValidationError as error:
        # Pydantic's own text quotes the value, which may be a secret.
        problems = (
            f"{str(each['loc'][0]).upper()}: {each['msg'].removeprefix('Value error, ')}."
            for each in error.errors()
        )
        raise StartupError("\n".join(problems)) from None
    except (UnicodeError, OSError) as error:
        raise StartupError(f".env cannot be read ({error}). Save it as UTF-8 text.") from None


def slack_problems(settings: Settings) -> list[str]:
    """What `serve` lacks to reach Slack."""
    problems = []
    bot, app = settings.slack_bot_token, settings.slack_app_token
    if bot is None:
        problems.append(
            "SLACK_BOT_TOKEN is not set. Copy the Bot User OAuth Token from your Slack app, "
            "or run `hgateway dev` to try the gateway without Slack."
        )
    elif bot.get_secret_value().startswith("xapp-"):
        problems.append("SLACK_BOT_TOKEN holds an app-level token. It takes the one with xoxb-.")
    if app is None and settings.slack_signing_secret is None:
        problems.append(
            "Set SLACK_APP_TOKEN (Socket Mode) or SLACK_SIGNING_SECRET (HTTP mode), "
            "so that clicks can reach the gateway."
        )
    elif app is not None and app.get_secret_value().startswith("xoxb-"):
        problems.append("SLACK_APP_TOKEN holds a bot token. It takes the one with xapp-.")
    return problems
