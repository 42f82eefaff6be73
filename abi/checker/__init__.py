"""Compares a gov library and its headers with recorded releases. abi/check starts it."""
