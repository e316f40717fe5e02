"""The run folder's format: one migration for each version. Released ones never change."""

import sqlite3

# `record` is the whole row as JSON (see records.py); the other columns repeat parts of it for queries.
_FIRST_FORMAT = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE invocations (record TEXT NOT NULL);
CREATE TABLE tasks (id TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE arms (name TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE attempts (
    id TEXT PRIMARY KEY, arm TEXT NOT NULL REFERENCES arms, task_id TEXT NOT NULL REFERENCES tasks,
    rollout INTEGER NOT NULL, status TEXT NOT NULL, abandoned INTEGER NOT NULL, record TEXT NOT NULL
);
CREATE UNIQUE INDEX one_attempt_a_rollout ON attempts (arm, task_id, rollout) WHERE NOT abandoned;
CREATE TABLE steps (
    id INTEGER PRIMARY KEY, attempt_id TEXT NOT NULL REFERENCES attempts, kind TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX steps_by_attempt ON steps (attempt_id);
CREATE TABLE calls (
    id INTEGER PRIMARY KEY, attempt_id TEXT, role TEXT NOT NULL, model TEXT NOT NULL, outcome TEXT NOT NULL,
    input_tokens INTEGER, output_tokens INTEGER, cost_usd REAL, budget_usd REAL NOT NULL,
    unknown_usage INTEGER NOT NULL, unpriced INTEGER NOT NULL, record TEXT NOT NULL
);
CREATE INDEX calls_by_attempt ON calls (attempt_id);
CREATE TABLE verdicts (
    id INTEGER PRIMARY KEY, task_id TEXT NOT NULL REFERENCES tasks, candidate TEXT NOT NULL,
    judge TEXT NOT NULL, basis TEXT NOT NULL, correct INTEGER NOT NULL, record TEXT NOT NULL
);
CREATE INDEX verdicts_by_candidate ON verdicts (task_id, candidate);
CREATE TABLE labels (
    id INTEGER PRIMARY KEY, attempt_id TEXT NOT NULL REFERENCES attempts, scheme TEXT NOT NULL,
    code TEXT NOT NULL, record TEXT NOT NULL
);
"""

# A quote inside a JSON string is escaped, so only the key can match.
_SECOND_FORMAT = """
CREATE TABLE journal (id INTEGER PRIMARY KEY, attempt_id TEXT NOT NULL, record TEXT NOT NULL);
CREATE INDEX journal_by_attempt ON journal (attempt_id);
CREATE TABLE amendments (record TEXT NOT NULL);
CREATE TABLE task_versions (id TEXT PRIMARY KEY, record TEXT NOT NULL);
ALTER TABLE tasks ADD COLUMN excluded INTEGER NOT NULL DEFAULT 0;
-- The earlier version of its task that a row rests on. It is null while the row counts.
ALTER TABLE verdicts ADD COLUMN superseded TEXT;
ALTER TABLE labels ADD COLUMN superseded TEXT;
-- A prompt was the user's unless its hash starts like one of the first release's own.
UPDATE arms SET record = json_set(record, '$.replaced_prompts', json((
    SELECT json_group_array(key) FROM json_each(arms.record, '$.prompts') WHERE substr(value, 1, 12) NOT IN (
        '39747f7cf9fa', '94ef961519c6', '5c252b892ac3', '6d2b15d0da95', 'a1e0dace3889', '1a5aead0be24'
    )
)));
-- An attempt ran under the last command that began before it. An agent's own image is listed under its name.
UPDATE attempts SET record = json_set(record, '$.conditions', json((
    SELECT json_object(
        'invocation', run.rowid, 'endpoint', NULL,
        'sandbox', CASE WHEN agent != 'direct' THEN json_extract(run.record, '$.settings.sandbox') END,
        'image_id', (
            SELECT value FROM json_each(run.record, '$.versions')
            WHERE agent != 'direct' AND key = coalesce(image || ' ', '') || 'image'
        )
    )
    FROM invocations AS run, (
        SELECT name, json_extract(record, '$.agent') AS agent, json_extract(record, '$.setup.image') AS image
        FROM arms
    )
    WHERE name = attempts.arm AND json_extract(run.record, '$.command') = 'run'
    AND json_extract(run.record, '$.at') <= json_extract(attempts.record, '$.started_at')
    ORDER BY run.rowid DESC LIMIT 1
)));
UPDATE tasks SET record = replace(record, '"picture":{', '"rendered":{');
UPDATE attempts SET record = replace(record, '"picture":{', '"rendered":{');
UPDATE steps SET record = replace(record, '"picture":{', '"rendered":{');
"""

MIGRATIONS = (_FIRST_FORMAT, _SECOND_FORMAT)


def format_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def newest_format() -> int:
    return len(MIGRATIONS)


def migrate(database: sqlite3.Connection) -> None:
    """Bring a database to the newest format. Each step happens whole or not at all."""
    for version in range(format_of(database), newest_format()):
        try:
            database.executescript(
                f"BEGIN IMMEDIATE; {MIGRATIONS[version]}; PRAGMA user_version = {version + 1}; COMMIT"
            )
        finally:
            database.rollback()
