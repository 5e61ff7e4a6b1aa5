"""Secrets that look real, made when the tests run so that none is ever committed."""

import random
import string

LETTERS_AND_DIGITS = string.ascii_letters + string.digits


def noise(length, seed=0, alphabet=LETTERS_AND_DIGITS):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


def github_token(seed=0):
    return "gh" + "p_" + noise(36, seed)


def private_key(seed=0):
    marker = "-----{} RSA PRIVATE" + " KEY-----"
    return "\n".join([marker.format("BEGIN"), *(noise(64, (seed, row)) for row in range(4)), marker.format("END")])
