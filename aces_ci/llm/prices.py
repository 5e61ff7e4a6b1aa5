"""Dollar costs, from the price list that ships with genai-prices."""

from aces_ci.results.trial import Usage


def priced(model: str, input_tokens: int, cached_tokens: int, output_tokens: int) -> Usage:
    """The usage of one call to `provider/name`. `input_tokens` includes the cached ones."""
    import genai_prices

    tokens = genai_prices.Usage(input_tokens=input_tokens, cache_read_tokens=cached_tokens, output_tokens=output_tokens)
    try:
        cost = float(genai_prices.calc_price(tokens, model.partition("/")[2]).total_price)
    except LookupError:
        cost = None
    return Usage(
        calls=1, input_tokens=input_tokens, cached_tokens=cached_tokens, output_tokens=output_tokens, cost_usd=cost
    )
