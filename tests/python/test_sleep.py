"""Which tags a sleep keeps, and what it says when they look like a mistake."""

import warnings

import numpy as np
import pytest

import gov

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def weights(provider):
    buffer = provider.allocate(1 << 20, tag="weights")
    buffer.write(b"kept")
    return buffer


@pytest.mark.parametrize("collect", [list, tuple, set, iter, dict.fromkeys])
@pytest.mark.parametrize("wrong", ["weight", "Weights", "weights,cache", None])
def test_a_tag_that_matches_nothing_is_named_before_anything_is_lost(
    provider, weights, collect, wrong
):
    with pytest.raises(UserWarning, match=rf"keep \[{wrong!r}\].* in use are \['weights'\]"):
        provider.sleep(collect([wrong]))
    assert not provider.is_asleep
    assert weights.read(4) == b"kept"


def test_a_sleep_that_names_an_unused_tag_warns_its_caller_and_goes_ahead(provider, weights):
    with pytest.warns(UserWarning, match=r"keep \['cache', 'spare'\]") as caught:
        assert provider.sleep(["cache", "weights", "spare"]) > 0
    assert [each.filename for each in caught] == [__file__]
    provider.wake()
    assert weights.read(4) == b"kept"


def test_a_tag_of_freed_buffers_or_of_another_provider_matches_nothing(device, provider, weights):
    provider.allocate(1, tag="freed").free()
    with (
        gov.Provider(device).allocate(1, tag="elsewhere"),
        pytest.raises(UserWarning, match=r"keep \['freed', 'elsewhere'\]"),
    ):
        provider.sleep(["freed", "elsewhere"])


def test_an_iterator_that_an_earlier_sleep_used_up_is_warned_of(provider, weights):
    keep = (name for name in ["weights"])
    provider.sleep(keep)
    provider.wake()
    with pytest.raises(UserWarning, match="used up"):
        provider.sleep(keep)
    assert weights.read(4) == b"kept"


@pytest.mark.parametrize("keep", [None, [], ["weights", None], np.array(["weights", "empty"])])
def test_a_sleep_that_names_only_tags_in_use_is_quiet(provider, weights, keep):
    with (
        provider.allocate(1),
        provider.allocate(0, tag="empty"),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        provider.sleep(keep)
    assert (caught, provider.is_asleep) == ([], True)


@pytest.mark.parametrize("keep", ["weights", "", b"weights", b"", 0, False, [b"weights"], [1]])
def test_what_is_not_a_list_of_tags_is_refused(provider, weights, keep):
    with pytest.raises(TypeError, match=r"list of tags|a tag must be a str"):
        provider.sleep(keep)
    assert weights.read(4) == b"kept"
