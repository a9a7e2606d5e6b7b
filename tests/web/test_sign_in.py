import pytest

from tests.support.deployment import OPERATOR_KEY
from tests.support.visitor import Visitor, hidden_fields, links, text_of


async def test_a_shared_link_leads_through_sign_in_to_its_page(stranger, tenant):
    form = await stranger.open("/ui/episodes", task="task_1_easy", solved="false")
    assert form.url.path == "/ui/sign-in"
    page = await stranger.send("/ui/sign-in", **hidden_fields(form), key=f" {tenant.key}\n")
    assert (page.url.path, page.url.query) == ("/ui/episodes", b"task=task_1_easy&solved=false")
    assert tenant.name in text_of(page)


@pytest.mark.parametrize(
    "target", ["https://elsewhere.invalid/ui", "//elsewhere.invalid", "/ui/..//x", "/v1"]
)
async def test_sign_in_leads_only_to_the_dashboard(stranger, tenant, target):
    await stranger.open("/ui/sign-in")
    stranger.http.follow_redirects = False
    assert (await stranger.send("/ui/sign-in", key=tenant.key, next=target)).headers["Location"] == "/ui"


async def test_keys_that_open_no_page_are_told_why(stranger, tenant):
    agent = await tenant.created("/v1/keys", name="bot", role="agent")
    for key, status, cause in [
        ("cb_mistyped", 401, "unknown, expired or revoked"),
        (OPERATOR_KEY, 403, "operator's key opens no page"),
        (agent["api_key"], 403, "agent's key opens no page"),
    ]:
        page = await stranger.sign_in(key)
        assert (page.status_code, cause in text_of(page), key in page.text) == (status, True, False)
    assert (await stranger.open("/ui/evaluations")).url.path == "/ui/sign-in"


async def test_the_cookie_is_new_guarded_and_no_api_key(shared, stranger, tenant):
    await stranger.open("/ui/sign-in")
    before = stranger.http.cookies["caseboard"]
    page = await stranger.sign_in(tenant.key)
    token = stranger.http.cookies["caseboard"]
    assert token != before and tenant.key not in token
    flags = set(page.history[0].headers["Set-Cookie"].lower().split("; "))
    assert {"httponly", "samesite=lax", "path=/ui"} <= flags
    assert (await shared.client(token).get("/v1/models")).status_code == 401
    assert (
        await shared.client().get("/v1/models", headers={"Cookie": f"caseboard={token}"})
    ).status_code == 401


async def test_the_cookie_is_secure_behind_a_proxy_that_ends_tls(shared, stranger, tenant):
    await stranger.open("/ui/sign-in")
    stranger.http.headers["Origin"] = shared.url.replace("http:", "https:")
    stranger.http.follow_redirects = False
    assert "; Secure" in (await stranger.send("/ui/sign-in", key=tenant.key)).headers["Set-Cookie"]


@pytest.mark.parametrize("ending", ["revoked", "signed out", "expired"])
async def test_a_kept_cookie_is_useless_once_the_sign_in_ends(shared, stranger, tenant, ending):
    key = await tenant.created("/v1/keys", name="ada")
    await stranger.sign_in(key["api_key"])
    kept = {"Cookie": f"caseboard={stranger.http.cookies['caseboard']}"}
    assert (await shared.client().get("/ui/evaluations", headers=kept)).status_code == 200
    if ending == "revoked":
        await tenant.delete(f"/v1/keys/{key['id']}")
    elif ending == "signed out":
        await stranger.send("/ui/sign-out")
    else:
        await shared.rows("UPDATE sign_ins SET expires_at = now() WHERE tenant_id = :id", id=tenant.id)
    assert (await shared.client().get("/ui/evaluations", headers=kept)).status_code == 401


async def test_every_form_needs_this_browsers_token(shared, visitor, tenant):
    other = Visitor(shared)
    await other.sign_in(tenant.key)
    for path in [
        "/ui/evaluations",
        "/ui/models",
        "/ui/keys",
        "/ui/datasets",
        "/ui/play",
        "/ui/sign-in",
        "/ui/sign-out",
    ]:
        for sent, site in [
            ("", "same-origin"),
            ("é", "same-origin"),
            (other.csrf, "same-origin"),
            (visitor.csrf, "same-site"),
        ]:
            fields = {"csrf": sent, "models": "baseline/rules", "name": "forged", "key": tenant.key}
            page = await visitor.http.post(path, data=fields, headers={"Sec-Fetch-Site": site})
            assert page.status_code == 403 and "out of date" in text_of(page), path
    assert (await tenant.read("/v1/evaluations"))["data"] == []


async def test_a_reader_is_offered_and_allowed_no_change(stranger, tenant):
    evaluation = await tenant.evaluate("baseline/rules")
    page = await stranger.sign_in((await tenant.created("/v1/keys", name="ada", role="reader"))["api_key"])
    assert links(page, "/ui/evaluations/") == [f"/ui/evaluations/{evaluation['id']}"]
    for path in ["/ui/evaluations", "/ui/models", "/ui/keys", f"/ui/evaluations/{evaluation['id']}/resume"]:
        page = await stranger.send(path, models="baseline/rules", name="mine")
        assert page.status_code == 403 and "yours has the role reader" in text_of(page)
    assert (await stranger.http.get("/ui/keys")).status_code == 403


async def test_another_tenants_pages_are_not_found(shared, visitor):
    other = await shared.tenant()
    evaluation = await other.evaluate("baseline/rules")
    episode = (await other.episodes())[0]
    for path in [
        f"/ui/evaluations/{evaluation['id']}",
        f"/ui/episodes/{episode['id']}",
        f"/ui/episodes?evaluation={evaluation['id']}",
        f"/ui/report?model={evaluation['id']}",
    ]:
        assert (await other.get(path)).status_code == 200
        assert (await visitor.http.get(path)).status_code == 404


async def test_changes_are_audited_without_their_secrets(visitor, tenant, provider):
    await visitor.send("/ui/models", model="m", base_url=provider.url, api_key="sk-very-secret")
    audit = await tenant.get("/v1/audit")
    assert [entry["action"] for entry in audit.json()["data"]][:2] == ["add_model", "sign_in"]
    assert "sk-very-secret" not in audit.text and tenant.key not in audit.text
