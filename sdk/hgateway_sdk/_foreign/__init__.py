"""Interrupts raised without this SDK, translated into questions and back. Nothing here does I/O."""
