"""Made-up data in place of the shop's till and web site. One day always gives the same data."""

import json
import random

PRICES_CENTS = {"coffee": 1250, "grinder": 4900, "kettle": 3500, "mug": 900}
PAGES = ("/", "/coffee", "/gear", "/basket", "/checkout")


def orders_of(day):
    """Rows of (day, product, quantity, price in cents)."""
    dice = random.Random(f"orders {day}")
    products = dice.choices(list(PRICES_CENTS), weights=(6, 1, 1, 3), k=dice.randint(150, 250))
    return [(day, product, dice.randint(1, 3), PRICES_CENTS[product]) for product in products]


def download_page_views(day):
    """The web site's event file: a JSON object on each line."""
    dice = random.Random(f"views {day}")
    pages = dice.choices(PAGES, weights=(8, 6, 4, 2, 1), k=dice.randint(1500, 2500))
    views = ({"page": page, "visitor": dice.randrange(600)} for page in pages)
    return "".join(json.dumps(view) + "\n" for view in views)
