"""Running a command as someone at a terminal would."""

import os
import pty


def answering(edgematch, answer, *arguments, **options):
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, f"{answer}\n".encode())
        return edgematch(*arguments, stdin=terminal, **options)
    finally:
        os.close(keyboard)
        os.close(terminal)
