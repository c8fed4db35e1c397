"""A browser without JavaScript: it reads pages, and sends their forms as a browser would."""

import re
from html.parser import HTMLParser
from urllib.parse import urlencode
from xml.etree.ElementTree import Element, SubElement

import httpx

from tests.support.admin import write
from tests.support.servers import free_port

ROLES = """
operators:
  - {name: books, role: auditor, users: audrey@example.com}
  - {name: on-call, role: operator, users: otto@example.com}
  - {name: owners, role: admin, users: ada@example.com}
"""
_VOID = {"input", "meta", "link", "img", "br"}


async def start(harness, rules="", **settings):
    """A gateway with the console on. Audrey, Otto and Ada have roles, and are in no channel."""
    for name in ("audrey", "otto", "ada"):
        harness.slack.add_user(name)
    write(ROLES + rules)
    port = free_port()
    public = {"hgateway_public_url": f"http://127.0.0.1:{port}"}
    return await harness.start(port=port, **public | settings)


async def link_for(slack, name):
    person = slack.person(name)
    await person.command("/hgateway console", "#general")
    return re.search(r"<(http[^|]+)\|", person.ephemerals[-1].blocks[0]["text"]["text"])[1]


async def call(gateway, tool, **args):
    """Post a tool call for #ops, and return its id."""
    features = {"routing": {"primary": {"channels": ["#ops"]}}}
    sent = {"tool": tool, "args": args, "attempt": "a" * 20, "features": features}
    return (await gateway.http.post("/api/v1/sdk/calls", json=sent)).json()["id"]


def words(element):
    return " ".join("".join(element.itertext()).split())


class _Tree(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.open = [Element("root")]
        self.feed(html.replace("\r\n", "\n").replace("\0", "\ufffd"))

    def handle_starttag(self, tag, attrs):
        element = SubElement(self.open[-1], tag, {name: value or "" for name, value in attrs})
        self.open += [] if tag in _VOID else [element]

    def handle_endtag(self, tag):
        while tag in [each.tag for each in self.open] and self.open.pop().tag != tag:
            pass

    def handle_data(self, data):
        parent = self.open[-1]
        if len(parent):
            parent[-1].tail = (parent[-1].tail or "") + data
        else:
            parent.text = (parent.text or "") + data


class Page:
    def __init__(self, browser, reply):
        self.browser, self.reply, self.status = browser, reply, reply.status_code
        self.root = _Tree(reply.text).open[0]
        self.text = words(self.root)

    def all(self, path):
        return [words(each) for each in self.root.iterfind(f".//{path}")]

    @property
    def buttons(self):
        return list(filter(None, self.all("button")))

    async def follow(self, label):
        return await self.browser.get(_named(self.root.iter("a"), label).get("href"))

    def control(self, label):
        label = _named([*self.root.iter("label"), *self.root.iter("legend")], label)
        if label.tag == "legend":
            return next(each for each in self.root.iter("fieldset") if label in list(each))
        inside = label.find(".//input")
        return self.root.find(f".//*[@id='{label.get('for')}']") if inside is None else inside

    def value(self, label):
        return _value(self.control(label))

    def fill(self, entries):
        for label, entry in entries.items():
            control = self.control(label)
            if control.tag == "fieldset":
                _pick(control, [entry] if isinstance(entry, str) else entry)
            elif control.tag == "select":
                for option in control.iter("option"):
                    _set(option, "selected", words(option).endswith(entry))
            elif control.tag == "textarea":
                control.text = f"\n{entry}"
            elif control.get("type") == "checkbox":
                _set(control, "checked", entry)
            else:
                control.set("value", entry)
        return self

    async def press(self, label, entries=None, **replaced):
        """`replaced` are fields to send in place of the form's own."""
        self.fill(entries or {})
        button = _named(self.root.iter("button"), label)
        form = next(each for each in self.root.iter("form") if button in self._controls(each))
        fields = [
            (each.get("name"), _value(each).replace("\n", "\r\n"))
            for each in self._controls(form)
            if each.get("name") and (each is button or _is_sent(each))
        ]
        fields = [each for each in fields if each[0] not in replaced] + list(replaced.items())
        action = button.get("formaction", form.get("action"))
        if form.get("method") != "post":
            return await self.browser.get(f"{action}?{urlencode(fields)}")
        return Page(self.browser, await self.browser.http.post(action, content=urlencode(fields)))

    def _controls(self, form):
        return [*form.iter(), *self.root.iterfind(f".//*[@form='{form.get('id')}']")]


class Browser:
    def __init__(self, gateway):
        self.slack = gateway.slack
        self.http = httpx.AsyncClient(base_url=gateway.url, follow_redirects=True, timeout=30)

    async def get(self, path="/console"):
        return Page(self, await self.http.get(path))

    async def request(self, request_id):
        return await self.get(f"/console/requests/{request_id}")

    async def sign_in(self, name):
        return await (await self.get(await link_for(self.slack, name))).press("Sign in")

    async def csrf(self):
        return (await self.get("/console/account")).root.find(".//*[@name='csrf']").get("value")


def _named(elements, label):
    elements = list(elements)
    found = [each for each in elements if words(each) == label]
    found = found or [each for each in elements if words(each).startswith(label)]
    assert found, f"No {label!r} among {[words(each) for each in elements]}"
    return found[0]


def _set(element, attribute, is_on):
    element.attrib.pop(attribute, None)
    element.attrib.update({attribute: ""} if is_on else {})


def _pick(fieldset, labels):
    """For a ranking, `labels` are the places."""
    for label in fieldset.iter("label"):
        _set(label.find("input"), "checked", any(words(each) in labels for each in label.iter()))
    for box, place in zip(fieldset.iterfind(".//input[@type='number']"), labels, strict=False):
        box.set("value", str(place))


def _is_sent(control):
    is_unticked = control.get("type") in ("checkbox", "radio") and "checked" not in control.attrib
    return control.tag != "button" and not is_unticked


def _value(control):
    if control.tag == "textarea":
        return (control.text or "").removeprefix("\n")
    if control.tag == "select":
        chosen = control.findall("option[@selected]") or control.findall("option")
        return chosen[0].get("value")
    return control.get("value", "on" if control.get("type") == "checkbox" else "").replace("\n", "")
