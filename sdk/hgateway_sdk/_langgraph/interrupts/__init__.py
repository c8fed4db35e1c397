"""Interrupts raised without this SDK, translated into questions and back. No I/O."""
