"""`whctl forget`: erases people from a copy of the landing, builds from that, checks the result, and puts both files in place."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack

from whctl.commands.forget.checking import Census
from whctl.commands.forget.kept_rows import KeptRows
from whctl.commands.forget.matches import Matches
from whctl.commands.forget.models import Modelled
from whctl.commands.forget.people import Finder, Named
from whctl.commands.forget.report import Erasure, explain
from whctl.commands.forget.rewriting import Rewriting, rewriting
from whctl.commands.forget.values import Values, values_to_erase
from whctl.commands.mirror import update_mirror
from whctl.commands.refresh import adding_to_failure, require_extracted_as_declared
from whctl.common import sql
from whctl.common.errors import ConfigError, WhctlError
from whctl.common.progress import Progress
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.engines import engine_for
from whctl.landing.erasures import copied_targets, note_erasure, other_targets
from whctl.landing.loads import Load
from whctl.lineage.columns import Lineages
from whctl.lineage.project import compile_project
from whctl.privacy import updating
from whctl.privacy.archives import archives_of
from whctl.privacy.erasing import erase, keep_forgotten
from whctl.privacy.following import Follower
from whctl.privacy.forgotten import Forgotten
from whctl.privacy.ownership import of_several_parties
from whctl.privacy.rules import Rules, read_rules

Showing = Callable[[], AbstractContextManager[Progress]]


def forget(
    project: Project, tables: Sequence[Table], named: Named, confirm: Callable[[Erasure], None], showing: Showing
) -> Erasure:
    """`confirm` raises to refuse. The lock is held meanwhile, so that exactly what was shown is erased."""
    with ExitStack() as held:
        with adding_to_failure("Nobody was forgotten."):
            with showing() as progress:
                files = held.enter_context(rewriting(project, "forget", progress))
                job = _Forgetting(files, tables, named)
                job.prepare(progress)
            confirm(job.erasure)
            with showing() as progress:
                job.build(progress)
        files.commit(job.erasure.deleted)
        with showing() as progress, adding_to_failure("They are forgotten everywhere else."):
            update_mirror(project, progress)
    return job.erasure


class _Forgetting:
    def __init__(self, files: Rewriting, tables: Sequence[Table], named: Named) -> None:
        self.files, self.project, self.sandbox, self.tables, self.named = (
            files,
            files.project,
            files.sandbox,
            tables,
            named,
        )
        self.load, self.erasure = Load(self.sandbox, "forget"), Erasure(deleted=list(files.copies))

    def prepare(self, progress: Progress) -> None:
        """Erases from the sandbox's landing, and from the tables of its warehouse that cannot be rebuilt."""
        sandbox, erasure = self.sandbox, self.erasure
        with self.load.landing() as con:
            require_extracted_as_declared(con, self.tables)
            keep_forgotten(con, self.tables)
        erasure.has_pending_changes = self.files.has_pending_changes(self.tables)
        self.files.publish(self.tables, _Unwarned(progress), as_a_refresh=erasure.has_pending_changes)
        progress.step("Tracing the personal columns")
        with engine_for(sandbox).private_copy() as copy:
            self.modelled = Modelled(Lineages(compile_project(sandbox, copy)))
        progress.step("Erasing")
        with self.load.landing() as con:
            sql.attach(con, sandbox.warehouse, "built")
            with sql.transaction(con):
                self.values = self._erase_from_landing(con)
            con.execute("detach built")
        self.before = Census(sandbox, self.modelled.lineages, erasure.rules)
        with sql.connect(sandbox.warehouse) as con:
            sql.attach(con, sandbox.landing, "landing")
            erasure.changed |= KeptRows(Forgotten(con, erasure.rules), self.modelled, self.values).erase()
        copied = {other.target.name for other in copied_targets(self.project)}
        erasure.other_targets = [
            str(other.target.name) for other in other_targets(self.project) if other.target.name not in copied
        ]
        root, work = self.project.root, self.project.work
        erasure.deleted += self.values.files_in([root / "target", root / "logs", work / "target", work / "ahead"])

    def build(self, progress: Progress) -> None:
        self.files.publish(self.tables, _Unwarned(progress), as_a_refresh=False)
        Census(self.sandbox, self.modelled.lineages, self.erasure.rules).require_same_as(self.before)
        self.load.end("published")
        with self.load.landing() as con:
            progress.step("Searching for what is left")
            sql.attach(con, self.sandbox.warehouse, "built")
            self.values.define(con)
            for database, file in (("landing", "landing"), ("built", "warehouse")):
                self.erasure.still_in += [
                    (f"{file}: {table}", column, rows) for table, column, rows in self.values.places_in(con, database)
                ]
            con.execute("detach built")

    def _erase_from_landing(self, con: sql.Connection) -> Values:
        named, erasure = self.named, self.erasure
        rules = erasure.rules = self._rules(con)
        forgotten, archives = Forgotten(con, rules), archives_of(con, self.tables)
        updating.store(con, rules)
        follower = Follower(forgotten, archives)
        erasure.missing_lines = Finder(follower, named, archives[named.table.id]).forget()
        erasure.people = len(named.values) - len(erasure.missing_lines)
        matches = Matches(follower, self.modelled)
        follower.follow()
        while matches.follow():
            follower.follow()
        self._require_followed(forgotten)
        self._require_one_party(forgotten)
        explain(erasure, follower, named.table)
        matches.note()
        values = values_to_erase(follower, [value for row in named.values.values() for value in row])
        values.define(con)
        keys = {
            name: own.count_keys()
            for name, own in archives.items()
            if "pseudonym" in rules.tables[name].treatments.values()
        }
        changed = erase(
            forgotten,
            archives,
            self.tables,
            if_doubtful=values.is_mentioned_in("record", by_any=True),
            in_any_case=values.is_mentioned_in("record"),
        )
        if merged := [rules.tables[name].label for name, count in keys.items() if archives[name].count_keys() != count]:
            raise WhctlError(f"Two keys of {merged[0]} would get one pseudonym, and their rows would be merged.")
        erasure.changed = {rules.tables[name].label: counts for name, counts in changed.items()}
        con.execute(
            f"update _whctl.loads set cause = '(withheld)' where {values.is_mentioned_in('cause', by_any=True)}"
        )
        for dropped in (table for own in archives.values() for table in own.dropped_columns()):
            con.execute(
                f"update {dropped} as kept set value = null where {values.is_distinctive('cast(kept.value as varchar)')}"
            )
        note_erasure(con, f"whctl forget {named.table.label}")
        return values

    def _rules(self, con: sql.Connection) -> Rules:
        stored = read_rules(con) or Rules()
        rules = updating.as_declared(con, stored, self.tables)
        self.modelled.adjust(rules, stored)
        updating.complete(con, rules, self.tables, self.modelled.links, [self.named.table.id])
        if not any(table.treatments for table in rules.tables.values()):
            raise ConfigError(
                "No column is declared `personal: true`, under its `meta.whctl`, so there is nothing to erase."
            )
        return rules

    def _require_followed(self, forgotten: Forgotten) -> None:
        rules, decided = forgotten.rules, {table.id for table in self.tables if table.settings.belongs_to is not None}
        for link in self.modelled.unfollowed:
            table = rules.tables[link.table]
            is_linked = any(other.parent == link.parent for other in rules.links_from(link.table))
            if link.parent in forgotten.identities and table.treatments and not is_linked and link.table not in decided:
                raise ConfigError(
                    f"{table.label} refers to {rules.tables[link.parent].label} by {', '.join(link.columns)}, through SQL that cannot be "
                    "repeated on the landing. If the landed values are the same, give the column `references:`. If not, give the "
                    f"table `belongs_to: []`, and forget its rows with `whctl forget {table.label}`."
                )

    def _require_one_party(self, forgotten: Forgotten) -> None:
        for table in self.tables:
            for column, links in of_several_parties(forgotten.rules, table):
                if links[0].parent in forgotten.identities:
                    parties = [link.columns[0] for link in links]
                    raise ConfigError(
                        f"{table.label}.{column} may be about the person in {' or '.join(parties)}, and erasing it for the wrong "
                        f"one cannot be undone. Give that column `belongs_to: {parties[0]}`, or the one that is right, or a list."
                    )


class _Unwarned:
    """Passes steps on. A build's warnings may quote the very values that are being erased."""

    def __init__(self, progress: Progress) -> None:
        self.step = progress.step

    def warn(self, text: str) -> None:
        pass
