from dataclasses import replace

import pytest

from mirrorrig.models.core.errors import InputError
from mirrorrig.models.ensemble.pairing import check_trained_for
from mirrorrig.models.networks.network import load_policy

FIRST_RELEASED_ADAPTER = "650836d699f5df4ba26ce65ebdbd00390d6ac88638a12a0e58a018801e1581a5"


def policy_on(adapter_sha256):
    policy = load_policy()
    card = policy.adapter.card.model_copy(update={"sha256": adapter_sha256})
    return replace(policy, adapter=replace(policy.adapter, card=card))


def test_the_shipped_decoder_reads_a_policy_that_was_trained_on_the_first_released_adapter(decoder):
    check_trained_for(decoder.flow, policy_on(FIRST_RELEASED_ADAPTER), "trained")
    with pytest.raises(InputError, match="trained for another"):
        check_trained_for(decoder.flow, policy_on("0" * 64), "trained")
