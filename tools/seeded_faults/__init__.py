"""The real scheduler, rules, operations and store on a virtual clock, under seeded faults.

This tests Headwater itself. `headwater simulate`, which previews a user's DAGs, is another thing.
"""
