"""The policy in force, which follows the configuration file as it changes."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import structlog
from redis.exceptions import RedisError

from hgateway_routing.findings import Finding
from hgateway_routing.metrics import Metrics
from hgateway_routing.rules.agents import Policy
from hgateway_routing.store.signals import cancelled

from ..errors import StartupError
from .document import Document, readable
from .includes import Included, included, included_paths
from .lint import lint
from .load import environment_policy, file_policy
from .revocations import without_revoked
from .settings import ENV_FILE, EnvFile, Settings, parse_env_file, read_env_file
from .warnings import Warn, misnamed_files, misnamed_variables, misread_lines

log = structlog.get_logger()

DEFAULT_PATH = Path("hgateway.yml")
POLL_SECONDS = 1.0

_END_MARK = re.compile(r"^\.\.\.(\s|$)", re.MULTILINE)


def _log(warning: Finding) -> None:
    log.warning("config_warning", problem=warning.fact, remedy=warning.remedy)


def policy_on_disk(settings: Settings, *, with_secrets: bool, warn: Warn = _log) -> Policy:
    return Configuration(settings, warn, with_secrets=with_secrets).policy()


class Configuration:
    """Holds the policy. With no usable one, gives its warnings and then raises `StartupError`."""

    def __init__(self, settings: Settings, warn: Warn = _log, *, with_secrets: bool = True) -> None:
        self._settings, self._warn, self._with_secrets = settings, warn, with_secrets
        self.path = settings.hgateway_config or DEFAULT_PATH
        self._watched: list[Path] = []
        self._refusal: str | None = None
        self._seen = self._tried = self._on_disk()
        self._document: Document | None = None
        self._document, self._policy = self._load(settings._env_file)
        self._included = self._included_now()
        self._seen = self._tried = (*self._seen, *(each.document.raw for each in self._included))

    def policy(self) -> Policy:
        return self._policy

    def refusal(self) -> str | None:
        """Say why the file on disk is not the one in force, if it is not."""
        return self._refusal

    async def follow(self, metrics: Metrics, audit: Callable[[Policy], Awaitable[None]]) -> None:
        """Reload on each change. It polls, since file events miss a Kubernetes ConfigMap's swap."""
        metrics.config_ok.set(1)
        while not cancelled():
            await asyncio.sleep(POLL_SECONDS)
            try:
                if await asyncio.to_thread(self.refresh):
                    metrics.config_ok.set(1)
                    self._refusal = None
                    agents, rules = len(self._policy.agents), len(self._policy.rules)
                    log.info("config_reloaded", agents=agents, rules=rules)
            except Exception as error:
                metrics.config_ok.set(0)
                is_expected = isinstance(error, StartupError)
                problem = self._refusal = str(error) if is_expected else type(error).__name__
                log.error("config_refused", problem=problem, exc_info=not is_expected)
            # If Redis is away, the change is audited at a later turn.
            with suppress(RedisError):
                await audit(self._policy)

    def refresh(self) -> bool:
        """Take up a change that has held still since the last call, and say whether there was one.

        Raises `StartupError`, once for each bad version. That takes access away, and gives none.
        """
        before, self._seen = self._seen, self._on_disk()
        if self._seen != before or self._seen == self._tried:
            return False
        was_absent, self._tried = self._tried[:1] == (None,), self._seen
        if self._document is None and not self.path.exists():
            # There never was a good file, so removing a bad one puts things right.
            return not was_absent
        try:
            loaded = self._load(read_env_file())
        except Exception:
            self._revoke()
            raise
        if self._on_disk() != self._seen:
            self._tried = ()
            return False
        self._document, self._policy = loaded
        self._included = self._included_now()
        return True

    def _included_now(self) -> list[Included]:
        return included(self._document) if self._document else []

    def _revoke(self) -> None:
        """Take away what the refused files have dropped, unless they are still being written."""
        if (good := self._document) is None or self._on_disk() != self._seen:
            return
        file, env_file = (each or b"" for each in self._seen[:2])
        text = readable(file).rstrip()
        is_cut_off = not text or (_END_MARK.search(good.text) and good.text.startswith(text))
        variables = parse_env_file(readable(env_file)).variables()
        base, text = environment_policy(self._settings), good.text if is_cut_off else text
        files = self._included
        text = "\n".join([text, *(readable(_contents(e.document.path) or b"") for e in files)])
        narrowed = without_revoked(self._policy, base, good, files, text, variables)
        if narrowed != self._policy:
            self._policy = narrowed
            log.warning("config_narrowed", file=str(self.path))

    def _load(self, env_file: EnvFile) -> tuple[Document | None, Policy]:
        for warning in (
            *misnamed_files(self.path, ENV_FILE),
            *misnamed_variables(env_file, self._seen[0] or b""),
            *misread_lines(env_file),
        ):
            self._warn(warning)
        settings, secrets = self._settings, env_file if self._with_secrets else None
        if settings.hgateway_config or self._document or self.path.exists() or not secrets:
            document = Document(self.path)
            self._watched = included_paths(document)
            policy = file_policy(settings, document, secrets)
            self._require_whole(document)
            for finding in lint(policy, document):
                self._warn(finding)
        elif (misnamed := self.path.with_suffix(".yaml")).exists():
            raise StartupError(
                f"{misnamed} would be ignored. Rename it {self.path}, or set HGATEWAY_CONFIG."
            )
        else:
            document, policy = None, environment_policy(settings)
        if secrets and not (policy.agents or self._document):
            raise StartupError(
                "HGATEWAY_AGENT_API_KEY is not set. Choose a long random string, and give your "
                f"agent the same one. Or list agents in {self.path}."
            )
        return document, policy

    def _require_whole(self, document: Document) -> None:
        """Refuse a file that looks cut off, since the first half of a YAML file is often valid."""
        if self._document is None:
            return
        good = {e.path: e for e in (self._document, *(e.document for e in self._included))}
        for file in (document, *(each.document for each in included(document))):
            if (was := good.get(file.path)) is None or _END_MARK.search(file.text):
                continue
            cut = f"{file.path}:{len(file.text.splitlines())}: the file looks cut off"
            if _END_MARK.search(was.text):
                raise StartupError(
                    f"{cut}: it used to end with a line of three dots. Put that back."
                )
            had_rules = self._policy.rules if file is document else was.data.get("rules")
            if (
                had_rules
                and "rules" not in file.data
                and not (included_paths(file) and not was.data.get("rules"))
            ):
                raise StartupError(f"{cut}: it has no rules. If that is meant, write `rules: []`.")

    def _on_disk(self) -> tuple[bytes | None, ...]:
        """Return the contents of the file, of `.env` with its keys, and of each included file."""
        return _contents(self.path), _contents(ENV_FILE), *map(_contents, self._watched)


def _contents(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes() if path.is_file() else None
    return None
