"""Where browsers reach the console."""

from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from hgateway_routing.people.sign_ins import SignIns

ROOT = "/console"


@dataclass
class Address:
    """The console's public URL, which may be under a path that a proxy takes off again."""

    public_url: str

    @property
    def url(self) -> str:
        return self.public_url.rstrip("/") + ROOT

    @property
    def root(self) -> str:
        return urlsplit(self.url).path

    @property
    def origin(self) -> str:
        """The origin, as a browser writes it."""
        parts = urlsplit(self.public_url)
        usual_port = ":443" if self.is_secure else ":80"
        return f"{parts.scheme}://{parts.netloc.lower().removesuffix(usual_port)}"

    @property
    def is_secure(self) -> bool:
        return urlsplit(self.public_url).scheme == "https"

    def path(self, to: str = "", /, **query: object) -> str:
        given = {name: value for name, value in query.items() if value not in (None, "")}
        return self.root + to + (f"?{urlencode(given)}" if given else "")

    def of_request(self, request_id: str) -> str:
        return f"{self.url}/requests/{request_id}"

    async def sign_in_link(self, sign_ins: SignIns, user_id: str) -> str:
        """Build a sign-in link. The token is in the query, since paths are logged."""
        return f"{self.url}/sign-in?token={await sign_ins.new_link(user_id)}"
