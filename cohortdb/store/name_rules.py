"""A dataset's own rules for what is a GTV, as they are stored."""

from sqlalchemy import delete, select

from cohortdb.roles import NameRule, NameRules
from cohortdb.store.connection import Connection
from cohortdb.store.models import StoredNameRule


def rules_of(connection: Connection, dataset: str) -> list[NameRule]:
    """Give a dataset's rules, oldest first."""
    query = select(StoredNameRule).where(StoredNameRule.dataset == dataset).order_by(StoredNameRule.rule_id)
    return [NameRule(stored.pattern, stored.is_gtv, bool(stored.is_node)) for stored in connection.load(query)]


def replace_rules(connection: Connection, dataset: str, rules: NameRules) -> None:
    first_id = connection.next_id(StoredNameRule.rule_id)
    connection.run(delete(StoredNameRule).where(StoredNameRule.dataset == dataset))
    connection.add(
        [
            StoredNameRule(rule_id=rule_id, dataset=dataset, **rule._asdict())
            for rule_id, rule in enumerate(rules, first_id)
        ]
    )
