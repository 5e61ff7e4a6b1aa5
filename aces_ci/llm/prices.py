"""Dollar costs, from the price list that ships with genai-prices."""

from aces_ci.results.trial import Usage

_unpriced: set[str] = set()


def priced(model: str, input_tokens: int, cached_tokens: int, output_tokens: int, cache_write_tokens: int = 0) -> Usage:
    """The usage of one call to `provider/name`. `input_tokens` includes those read from and written to a cache."""
    usage = Usage(calls=1, input_tokens=input_tokens, cached_tokens=cached_tokens, output_tokens=output_tokens)
    if model in _unpriced:
        return usage
    import genai_prices

    provider, _, model_id = model.partition("/")
    try:
        tokens = genai_prices.Usage(
            input_tokens=input_tokens,
            cache_read_tokens=cached_tokens,
            cache_write_tokens=cache_write_tokens,
            output_tokens=output_tokens,
        )
        provider_id = {"bedrock": "aws", "vertex": "google"}.get(provider)
        usage.cost_usd = float(genai_prices.calc_price(tokens, model_id, provider_id=provider_id).total_price)
    except LookupError:
        _unpriced.add(model)
    except ValueError:  # the server's counts contradict each other
        pass
    return usage
