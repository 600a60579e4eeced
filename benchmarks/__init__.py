"""Times convexml and its peers side by side, and judges each by the objective that it reached.

Run `python -m benchmarks --help` from the checkout.
"""
