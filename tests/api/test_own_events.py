import json
from concurrent.futures import ThreadPoolExecutor

from tests.support.shop import ORDERS, RATES, ask, get
from tests.support.stocked import invoke_json

EVENTS = "/headwater/events"


def position(api):
    return get(api, EVENTS, after="now")["cursor"]


def test_a_repeated_key_gives_the_first_event(api):
    body = {"uri": RATES, "data_date": "2024-03-01", "version": 7, "idempotency_key": "k"}
    first = ask(api, "POST", EVENTS, body)
    assert (first["data_date"], first["version"]) == ("2024-03-01", "7")
    assert first["delivered_to"] == ["Report"]
    assert ask(api, "POST", EVENTS, body) == first
    ask(api, "POST", EVENTS, body | {"version": 8}, 409)
    keyed = {"json": {"asset_id": 1}, "headers": {"Idempotency-Key": "other"}}
    assert len({api.post("/api/v2/assets/events", **keyed).json()["id"] for _ in "12"}) == 1


def test_a_batch_is_recorded_whole_or_not_at_all(api):
    before = position(api)
    events = [{"uri": ORDERS}, {"uri": "s3://shop/order"}]
    refusal = ask(api, "POST", f"{EVENTS}/batch", {"events": events}, 404)["detail"]
    assert refusal.startswith("events[1]: No asset")
    assert position(api) == before
    posted = ask(api, "POST", f"{EVENTS}/batch", {"events": [{"uri": ORDERS}, {"uri": RATES}]})
    assert get(api, EVENTS, after=before)["events"] == [
        {name: value for name, value in each.items() if name not in ("delivered_to", "dropped_for")}
        for each in posted["events"]
    ]


def test_a_poster_reaches_only_its_prefix_and_learns_of_nothing_else(api):
    token = invoke_json("tokens", "create", "spark", "--prefix", "s3://shop")["token"]

    def post(path, body):
        return api.post(f"/api{path}", json=body, headers={"Authorization": f"Bearer {token}"})

    login, api.auth = api.auth, None
    try:
        assert post(EVENTS, {"uri": ORDERS}).status_code == 200
        assert (
            post(f"{EVENTS}/batch", {"events": [{"uri": ORDERS}, {"uri": RATES}]}).status_code
            == 403
        )
        assert post("/v2/assets/events", {"asset_id": 2}).status_code == 403
        assert post(EVENTS, {"uri": "s3://bank/absent"}).status_code == 403
        assert "bank" not in post("/v1/datasets/events", {"dataset_uri": "s3://shop/rates"}).text
    finally:
        api.auth = login


def test_the_cursor_moves_past_what_the_prefix_leaves_out(api):
    before = position(api)
    ask(api, "POST", f"{EVENTS}/batch", {"events": [{"uri": u} for u in (RATES, RATES, ORDERS)]})
    first = get(api, EVENTS, after=before, prefix="s3://bank/", limit=1)
    second = get(api, EVENTS, after=first["cursor"], prefix="s3://bank/")
    assert [each["uri"] for page in (first, second) for each in page["events"]] == [RATES, RATES]
    assert (first["more"], second["more"], second["cursor"]) == (True, False, position(api))
    assert "past the newest" in get(api, EVENTS, 409, after=position(api) + 1)["detail"]


def test_a_stream_that_keeps_breaking_misses_and_repeats_nothing(api):
    def read_some(last_id):
        headers, events = {"Last-Event-ID": last_id}, []
        path = f"/api{EVENTS}/stream?prefix=s3://shop/&seconds=30"
        with api.stream("GET", path, headers=headers) as response:
            for line in response.iter_lines():
                name, _, value = line.partition(": ")
                last_id = value if name == "id" else last_id
                events += [json.loads(value)["id"]] if name == "data" else []
                if len(events) == 5:
                    break
        return last_id, events

    last_id, seen = str(position(api)), []
    with ThreadPoolExecutor(4) as writers:
        posted = writers.map(
            lambda uri: ask(api, "POST", EVENTS, {"uri": uri}), [ORDERS, RATES] * 20
        )
        for _ in range(4):
            last_id, events = read_some(last_id)
            seen += events
    assert seen == sorted(each["id"] for each in posted if each["uri"] == ORDERS)
    idle = api.get(f"/api{EVENTS}/stream?seconds=0")
    assert idle.text == f"retry: 1000\nid: {position(api)}\n\n"
