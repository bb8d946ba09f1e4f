"""Settings for the example shop, which record each migration run, and the schema that each other process finds."""

import os
import sys

from django.apps import AppConfig

from shop.settings import *  # noqa: F403  # Django reads every setting from this module.

INSTALLED_APPS = ["shop", "audit.Audit"]


class Audit(AppConfig):
    name = "audit"
    path = "/app"

    def ready(self) -> None:
        from django.db import connection
        from django.db.migrations.executor import MigrationExecutor

        executor = MigrationExecutor(connection)
        is_behind = bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
        role = "migrate" if "migrate" in sys.argv else os.environ["ROLE"]
        with connection.cursor() as cursor:
            cursor.execute("INSERT INTO starts VALUES (%s, %s, %s)", [role, os.environ["RELEASE"], is_behind])
        connection.close()
