"""Each part has `async def run(lab, report)`, and can be run alone."""
