from vialscope.cli.options import AttemptId, RunFolder, VerdictsBy


def show(
    run: RunFolder,
    attempt: AttemptId,
    verdicts: VerdictsBy = None,
) -> None:
    """Print one attempt, step by step."""
    from vialscope.cli.printing.trajectory import print_trajectory
    from vialscope.store.folder import open_run
    from vialscope.terminal import console

    with open_run(run) as store:
        print_trajectory(store, attempt, console(), verdicts)
