"""An ext_proc in each body mode, before and after the filter. docs/ext-proc.md has the same table."""

from itertools import product

import pytest

from chains import BUFFER, OURS, UPLOADS, exchange, route, running
from processor import DUPLEX, HEADER_SECONDS, MODEL_HEADER, ext_proc

# A request that hangs is a fault here, and should not hold the run up for long.
pytestmark = pytest.mark.timeout(180, func_only=True)

# These let the headers go only once they have had the whole body.
WAITING = {
    "BUFFERED": ("BUFFERED", "observer"),
    "BUFFERED-router": ("BUFFERED", "router"),
    f"{DUPLEX}-router": (DUPLEX, "router"),
}
EAGER = {mode: (mode, "observer") for mode in ("NONE", "STREAMED", "BUFFERED_PARTIAL", DUPLEX)}
KINDS = WAITING | EAGER
SOUND = [
    *(f"{kind} before" for kind in KINDS),
    *(f"{kind} after-a-buffer" for kind in KINDS),
    *(f"{kind} after" for kind in WAITING),
]


@pytest.fixture(scope="module")
def gateway(servers, processor):
    """Every chain in one Envoy. The header `case` chooses which filters are on."""
    before, after = ([ext_proc(f"{kind} {at}", *KINDS[kind]) for kind in KINDS] for at in ("before", "after"))
    routes = []
    for kind in KINDS:
        for place in ("before", "after", "after-a-buffer"):
            case = f"{kind} {place}"
            on = [BUFFER["name"], f"{kind} after"] if place == "after-a-buffer" else [case]
            if "router" in kind:
                # The model is reached only by the route that the processor picks.
                routes += [route("model", on, case=case, **{MODEL_HEADER: "m"}), route(None, on, case=case)]
            else:
                routes.append(route("model", on, case=case))
    with running(servers, processor, [*before, OURS, BUFFER, *after], routes, always=[OURS]) as gateway:
        yield gateway


@pytest.mark.parametrize("case", SOUND)
def test_the_model_gets_the_edited_body_once_in_each_attempt(gateway, processor, case):
    for upload in UPLOADS:
        exchange(gateway, upload, case=case).assert_delivered()
        exchange(gateway, upload, attempts=2, stream=True, knowledge=None, case=case).assert_delivered()
    if not case.startswith("NONE"):
        assert (b"Leave is 20 days." in processor.bodies[-1]) == ("after" in case)


@pytest.mark.parametrize("kind", EAGER)
def test_without_a_buffer_filter_the_body_arrives_or_the_client_is_told(servers, processor, kind):
    later = ext_proc("envoy.filters.http.ext_proc", *EAGER[kind])
    routes = [route("model", [later["name"]], retries=0, once="1"), route("model", [later["name"]])]
    with running(servers, processor, [OURS, later], routes, always=[OURS]) as gateway:
        # Which of the processor, the search and the model is first decides what happens.
        cases = product(UPLOADS, (0, 4 * HEADER_SECONDS), ("1", None), ("handbook", None))
        for upload, thinking, once, knowledge in cases:
            exchange(
                gateway, upload, thinking=thinking, once=once, knowledge=knowledge
            ).assert_delivered_or_told()
