"""The SDK's settings, read from the environment and then from `.env`."""

import re
from typing import Annotated, Literal, TypeVar

from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from ._errors import GatewayBootstrapError, validation_problems
from ._protocol.masking.patterns import Arguments, Masking

__all__ = ["Settings", "load_settings"]


class _Environment(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="HGATEWAY_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
    )


class Settings(_Environment):
    """Where the gateway is, and how this agent proves who it is."""

    agent_api_key: str = Field(repr=False)
    url: str = "http://127.0.0.1:3000"
    timeout_seconds: Annotated[float, Field(gt=0, le=3600)] = 5

    @property
    def register_endpoint(self) -> str:
        return "/api/v1/sdk/hitl/register"

    @property
    def timeout(self) -> float:
        """The most seconds that one registration may take in all."""
        return self.timeout_seconds

    @field_validator("agent_api_key")
    @classmethod
    def _fits_a_header(cls, key: str) -> str:
        if not re.fullmatch(r"[ -~]+", key.strip()):
            raise ValueError("must be one line of ASCII; copy it again from the gateway")
        return key.strip()

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: str) -> str:
        if not re.fullmatch(r"https?://[^\s/]\S*", url.strip(), re.IGNORECASE):
            raise ValueError("must start with http:// or https:// and name a host")
        return url.strip()


class _MaskingSettings(_Environment):
    masking_enabled: bool = True
    masking_extra_keys: str = ""
    masking_allow_keys: str = ""
    masking_arguments: Arguments = "credentials"


class _OutageSettings(_Environment):
    """How long a call waits for a gateway that is away or full, and what happens then."""

    on_outage: Literal["deny", "allow"] = "deny"
    # With the last try and the pause before it, a refusal comes within 30 s.
    outage_seconds: Annotated[float, Field(ge=0, le=3600)] = 20


_S = TypeVar("_S", bound=_Environment)


def load_settings() -> Settings:
    """Read the settings afresh. Raises `GatewayBootstrapError` if one is missing or wrong.

    load_settings().url
    """
    return _read(Settings)


def _load_outage() -> _OutageSettings:
    return _read(_OutageSettings)


def _load_masking() -> Masking:
    given = _read(_MaskingSettings)
    return Masking(
        enabled=given.masking_enabled,
        extra_keys=given.masking_extra_keys.split(","),
        allow_keys=given.masking_allow_keys.split(","),
        arguments=given.masking_arguments,
    )


def _read(settings: type[_S]) -> _S:
    try:
        return settings()
    except ValidationError as error:
        unset = "is not set; put it in the environment or in .env (`hgateway dev` prints one)"
        problems = [
            f"HGATEWAY_{str(place[0]).upper()}{'' if words is unset else ':'} {words}"
            for place, words in validation_problems(error, {"missing": unset})
        ]
    except (OSError, UnicodeError) as error:
        problems = [f".env cannot be read ({type(error).__name__}); make it readable UTF-8 text"]
    # Raised out here because pydantic's error, as a context, would carry the key.
    raise GatewayBootstrapError("; ".join(problems))
