"""The policy in force, which follows the configuration file as it changes."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path

import structlog

from hgateway_routing.metrics import Metrics
from hgateway_routing.policy.agents import Policy

from ..errors import StartupError
from .document import Document
from .env_file import ENV_FILE
from .load import environment_policy, file_policy
from .settings import Settings
from .text_files import read_text

log = structlog.get_logger()

DEFAULT_PATH = Path("hgateway.yml")
POLL_SECONDS = 1.0

_END_MARK = re.compile(r"^\.\.\.(\s|$)", re.MULTILINE)


class Configuration:
    """Raises `StartupError` when made, if there is no usable policy."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.path = settings.hgateway_config or DEFAULT_PATH
        self._seen = self._tried = self._on_disk()
        self._text = ""
        if settings.hgateway_config or self.path.exists():
            self._text = read_text(self.path)
            self._policy = file_policy(settings, Document(str(self.path), self._text))
        elif (misnamed := self.path.with_suffix(".yaml")).exists():
            raise StartupError(
                f"{misnamed} would be ignored. Rename it {self.path}, or set HGATEWAY_CONFIG."
            )
        else:
            self._policy = environment_policy(settings)
        self._require_an_agent(self._policy)

    def policy(self) -> Policy:
        return self._policy

    async def follow(self, metrics: Metrics) -> None:
        """Polls, because file events miss the swapped symlinks of a Kubernetes ConfigMap."""
        metrics.config_ok.set(1)
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                if await asyncio.to_thread(self.refresh):
                    metrics.config_ok.set(1)
                    agents, rules = len(self._policy.agents), len(self._policy.rules)
                    log.info("config_reloaded", agents=agents, rules=rules)
            except Exception as error:
                metrics.config_ok.set(0)
                is_expected = isinstance(error, StartupError)
                problem = str(error) if is_expected else type(error).__name__
                log.error("config_refused", problem=problem, exc_info=not is_expected)

    def refresh(self) -> bool:
        """Take up a change that has held still since the last call, and say whether there was one.

        Raises `StartupError`, once for each bad version, and keeps the policy in force.
        """
        before, self._seen = self._seen, self._on_disk()
        if self._seen != before or self._seen == self._tried:
            return False
        was_absent, self._tried = self._tried[:1] == (None,), self._seen
        if not self._text and not self.path.exists():
            # There never was a good file, so removing a bad one puts things right.
            return not was_absent
        text = read_text(self.path)
        document = Document(str(self.path), text)
        policy = file_policy(self._settings, document)
        if self._on_disk() != self._seen:
            self._tried = ()
            return False
        self._require_an_agent(policy)
        if sign := self._sign_of_a_cut(text, document, policy):
            last_line = len(text.splitlines())
            raise StartupError(f"{self.path}:{last_line}: the file looks cut off: {sign}.")
        self._text, self._policy = text, policy
        return True

    def _sign_of_a_cut(self, text: str, document: Document, policy: Policy) -> str | None:
        """The first half of a YAML file is often valid YAML."""
        if _END_MARK.search(text):
            return None
        if _END_MARK.search(self._text):
            return "it used to end with a line of three dots. Put that back"
        if self._policy.rules and "rules" not in document.data:
            return "it has no rules. If that is meant, write `rules: []`"
        if self._text.endswith("\n") and not text.endswith("\n"):
            return "it stops in mid-line. End it with a line break"
        if self._text.startswith(text):
            for rule in self._policy.rules:
                if (rule.sets_approvers or rule.refuses) and rule not in policy.rules:
                    remedy = "If that is meant, end it with a line of three dots"
                    return f"it stops before the end of rule {rule.name}. {remedy}"
        return None

    def _require_an_agent(self, policy: Policy) -> None:
        if not policy.agents:
            raise StartupError(
                "HGATEWAY_AGENT_API_KEY is not set. Choose a long random string, and give your "
                f"agent the same one. Or list agents in {self.path}."
            )

    def _on_disk(self) -> tuple[bytes | None, ...]:
        """Keys can be rotated in `.env` alone, so it counts too."""
        return _contents(self.path), _contents(ENV_FILE)


def _contents(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes() if path.is_file() else None
    return None
