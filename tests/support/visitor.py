"""The dashboard over plain HTTP, as a browser without script would use it."""

import re
from html import unescape

from tests.support.tenant import until

MARKUP = '<script>alert("x")</script><img src=x onerror=alert(1)>'


def hidden_fields(page):
    fields = {}
    for name, value in re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)">', page.text):
        fields.setdefault(name, []).append(unescape(value))
    return fields


def text_of(page):
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", page.text)).split())


def links(page, start):
    return [unescape(href) for href in re.findall(r'href="([^"]*)"', page.text) if href.startswith(start)]


class Visitor:
    def __init__(self, deployment):
        self.http = deployment.client()
        self.http.headers["Accept"] = "text/html"
        self.http.follow_redirects = True
        self.csrf = None

    async def open(self, path, /, **query):
        async def settled():
            page = await self.http.get(path, params=query or None)
            return "This board is being built" not in page.text and page

        page = await until(settled)
        assert page.status_code == 200, text_of(page)
        return self._remember(page)

    async def send(self, path, /, files=None, **fields):
        return self._remember(await self.http.post(path, data={"csrf": self.csrf} | fields, files=files))

    async def sign_in(self, key, **fields):
        await self.open("/ui/sign-in")
        return await self.send("/ui/sign-in", key=key, **{"next": "/ui/evaluations"} | fields)

    def _remember(self, page):
        self.csrf = hidden_fields(page).get("csrf", [self.csrf])[0]
        return page
