"""What can happen to a stored file."""

import random
import re


def damages(content):
    """Cuts, zeroed spans and flipped bits. Half of the flips turn one digit into another."""
    draw = random.Random(1)
    digits = [found.start() for found in re.finditer(rb"[0-7]", content)]
    for number in range(50):
        at = draw.randrange(len(content))
        if number % 5 == 0:
            yield content[:at]
        elif number % 5 == 1:
            yield content[: content.rfind(b"\n", 0, at) + 1]
        elif number % 5 == 2:
            zeros = bytes(min(draw.randint(1, 64), len(content) - at))
            yield content[:at] + zeros + content[at + len(zeros) :]
        else:
            at, bits = (at, 8) if number % 5 == 3 else (draw.choice(digits), 3)
            yield (
                content[:at] + bytes([content[at] ^ 1 << draw.randrange(bits)]) + content[at + 1 :]
            )
