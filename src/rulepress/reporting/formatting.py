"""Format the page's figures."""

import math


def format_share(share: float) -> str:
    """Return a percentage with up to two decimals. Only 1 gives 100%."""
    return f"{min(round(100 * share, 2), 100 if share >= 1 else 99.99) + 0.0:g}%"


def format_number(value: float) -> str:
    """Keep four significant digits, and every digit before the decimal point."""
    return f"{value:,.0f}" if math.isfinite(value) and 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
