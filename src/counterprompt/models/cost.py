"""Count what hosted models cost, and stop before a budget is passed."""

import math
import threading
from collections.abc import Iterable

from counterprompt.errors import InputError, argument
from counterprompt.models.protocol import Usage


class BudgetError(InputError):
    """The next request could cost more than is left."""

    status = 3


class Meter:
    """`prices` are for a million tokens read and a million written, in any currency."""

    def __init__(self, prices: tuple[float, float] | None = None, budget: float | None = None) -> None:
        if prices is not None and not (len(prices) == 2 and all(0 <= p < math.inf for p in prices)):
            raise InputError(f"Prices are two numbers, for a million tokens read and written; got {prices}.")
        if budget is not None and prices is None:
            raise InputError(f"A budget needs {argument('prices')}, for a million tokens read and written.")
        if budget is not None and not budget >= 0:
            raise InputError(f"The budget must be an amount of money, not {budget}.")
        self.prices, self.budget, self.used = prices, budget, Usage()
        self.expected = Usage()  # of hosted models, by the estimates so far
        self._held: list[Usage] = []
        self._settled = threading.Condition()

    def cost(self, usage: Usage) -> float:
        read, written = self.prices or (0, 0)
        return (usage.read * read + usage.written * written) / 1e6

    def reserve(self, most: Usage) -> None:
        """Set aside the most that a request can cost. Requests under way usually give some back."""
        with self._settled:
            while self.budget is not None and self.cost(total([self.used, *self._held, most])) > self.budget:
                if not self._held:
                    raise BudgetError(
                        f"Stopped within the budget of {self.budget:g}, after {self.describe(self.used)}. "
                        "Every reply is cached: run the same command again to go on."
                    )
                self._settled.wait()
            self._held.append(most)

    def settle(self, most: Usage, used: Usage) -> None:
        with self._settled:
            self._held.remove(most)
            self.used = total([self.used, used])
            self._settled.notify_all()

    def describe(self, usage: Usage) -> str:
        money = f", costing {self.cost(usage):,.4f}" if self.prices else ""
        return f"{usage.requests:,} requests, {usage.read:,} tokens read and {usage.written:,} written{money}"

    def summary(self, *, dry: bool) -> str:
        if not dry:
            return f"Sent {self.describe(self.used)}."
        said = "This was a dry run, and no model was asked."
        if self.expected.requests:
            said += f" The servers would get up to {self.describe(self.expected)}."
        return said

    def estimate(self, name: str, usages: Iterable[Usage], *, hosted: bool) -> str:
        usage = total(usages)
        self.expected = total([self.expected, usage]) if hosted else self.expected
        money = f" That is about {self.cost(usage):,.4f} at your prices." if self.prices and hosted else ""
        if hosted and usage.requests:
            money += " A reply that runs out of room is asked for again with more, which adds to the cost."
        about = "about " if hosted else ""
        return (
            f"{name}: {usage.requests:,} requests to send, with {about}{usage.read:,} tokens to "
            f"read and at most {usage.written:,} to write.{money}"
        )


def total(usages: Iterable[Usage]) -> Usage:
    return Usage(*map(sum, zip(*usages, strict=True)))


def read_prices(text: str) -> tuple[float, float] | None:
    try:
        read, written = map(float, text.split(",")) if text else (None, None)
    except ValueError:
        raise InputError(
            f'Write prices as READ,WRITTEN per million tokens, as in 0.15,0.6; not "{text}".'
        ) from None
    return None if read is None or written is None else (read, written)
