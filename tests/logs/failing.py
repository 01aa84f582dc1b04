from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.solver import generate, solver


@solver
def fail_once():
    async def solve(state, generate):
        if (state.sample_id, state.epoch) == ("gender/n04/target", 1):
            raise RuntimeError("planted failure")
        return state

    return solve


@task
def failing():
    return Task(dataset=json_dataset("arms.jsonl"), solver=[fail_once(), generate()])
