def table(header, rows):
    """Print Markdown, each row as soon as it is known."""

    def show(row):
        print("| " + " | ".join(map(_cell, row)) + " |", flush=True)

    show(header)
    show(["---"] * len(header))
    for row in rows:
        show(row)
    print()


def _cell(x):
    if x is None or isinstance(x, str):
        return x or "–"
    return f"{x:.3f}" if x < 0.1 else f"{x:.2f}"
