"""Reading tasks for habits that go wrong under asset schedules. Nothing here runs them."""
