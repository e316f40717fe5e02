"""Prices that a user gives reach the calls, or the user hears that they don't."""

from tests.support.provider.script import Say, Tokens
from tests.support.study import turns


def priced(study, model, rate):
    file = study.root / "prices.toml"
    file.write_text(f'["{model}"]\ninput = {rate}\noutput = 0')
    return "-a", "direct", "--judge", "rules", "--limit", 1, "--prices", file


def test_a_new_price_replaces_the_old_one_under_another_name_of_the_model(study, provider):
    provider.script = turns(direct=Say("ANSWER: 1", usage=Tokens(input=1_000_000, output=1)))
    assert "not used" not in study.run(*priced(study, "openai/gpt-5", 1)).err
    study.run(*priced(study, "gpt-5", 3), "-k", 2)
    assert [attempt["cost_usd"] for attempt in study.attempts()] == [1, 3]


def test_prices_for_a_misspelt_model_get_a_warning(study, provider):
    warning = study.run(*priced(study, "openai/gpt5", 1), "--dry-run").err
    assert "they name none of the models, which are openai/gpt-5" in warning
