"""Airflow 2's /api/v1 and Airflow 3's /api/v2.

A module holds one subject for both. One function serves both where their requests are alike, and
only the documents and the names of filters differ.
"""
