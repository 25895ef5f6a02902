import threading
from collections import Counter


class Report:
    def __init__(self):
        self.counts, self.violations, self.lock = Counter(), [], threading.Lock()

    def count(self, name):
        with self.lock:
            self.counts[name] += 1

    def violation(self, promise, detail):
        self.violations.append((promise, str(detail)))

    @property
    def broken(self):
        return Counter(promise for promise, _ in self.violations)

    def __str__(self):
        lines = [f"{number:>8,}  {name}" for name, number in sorted(self.counts.items())]
        lines.append(f"{len(self.violations):>8,}  violations")
        for promise, number in self.broken.items():
            example = next(detail for name, detail in self.violations if name == promise)
            lines.append(f"\n{number} x {promise}, such as: {example}")
        return "\n".join(lines)
