"""A URI is only a name: the scheduler never opens it."""

from airflow.sdk import Asset

ORDERS = Asset("shop://warehouse/orders")
REVENUE = Asset("shop://warehouse/revenue")
AD_COSTS = Asset("shop://ads/costs")
