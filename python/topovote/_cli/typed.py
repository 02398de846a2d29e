"""A command that tells its report how it was typed."""

import shlex
from collections.abc import Sequence

import click

from topovote._pipeline.report.command import last_parts, typed_as


def _values(parameter: click.Parameter, given: str | Sequence[str]) -> list[str]:
    """Without what belongs to the user's machine."""
    values = [given] if isinstance(given, str) else list(given)
    if parameter.name == "scheduler":
        return ["ADDRESS"]
    is_path = isinstance(parameter.type, click.Path) or parameter.name == "resample"
    return last_parts(values) if is_path else values


class TypedCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        typed = list(args)
        rest = super().parse_args(ctx, args)
        if not ctx.params.get("report"):
            return rest
        given, _, order = self.make_parser(ctx).parse_args(typed)
        members, options = [], []
        for parameter in dict.fromkeys(order):
            own, flag = given[parameter.name or ""], parameter.opts[-1]
            if not isinstance(parameter, click.Option):
                members = _values(parameter, own) if isinstance(own, tuple) else []
            elif parameter.is_flag:
                options.append(flag)
            else:
                options += [word for value in _values(parameter, own) for word in (flag, value)]
        ctx.with_resource(typed_as(shlex.join(["topovote", self.name or "", *members, *options])))
        return rest
