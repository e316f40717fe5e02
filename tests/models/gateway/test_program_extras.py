"""What the model is sent, where real programs send more than the SDKs' plainest request."""

import pytest

from tests.support.gateway import open_door

ATTRIBUTION = "x-anthropic-billing-header: cc_version=2.1.358.8ad; cc_entrypoint=sdk-cli;"


@pytest.mark.parametrize(("provider", "sent"), [("chat", "Count."), ("anthropic", f"{ATTRIBUTION}\nCount.")])
async def test_claude_codes_billing_line_goes_only_to_anthropic(rig, provider, sent):
    system = [{"type": "text", "text": text} for text in (ATTRIBUTION, "Count.")]
    async with open_door(rig, provider) as door:
        assert (await door.post("anthropic", system=system))[0] == 200
    assert rig.provider.requests[0].system == sent
    assert [step.text for step in door.steps("system")] == ["Count."]


@pytest.mark.parametrize(("parameters", "effort"), [({}, "medium"), ({"reasoning_effort": "low"}, "low")])
async def test_a_system_messages_own_effort_passes_and_yields_to_the_users(rig, parameters, effort):
    own = {"output_config": {"effort": "medium"}}
    messages = [{"role": "user", "content": "How many?"}, {"role": "system", "content": "Count.", **own}]
    thinking = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    async with open_door(rig, "anthropic", parameters=parameters) as door:
        assert (await door.post("anthropic", messages=messages, thinking=thinking, **own))[0] == 200
    sent = rig.provider.requests[0].body
    assert sent["output_config"] == sent["messages"][1]["output_config"] == {"effort": effort}
    assert sent["thinking"].items() >= thinking.items()
