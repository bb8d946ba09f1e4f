import os

from django.db import migrations, models

IS_BROKEN = os.environ["RELEASE"] == "2"


class Migration(migrations.Migration):
    dependencies = (("shop", "0001_initial"),)
    operations = (
        migrations.AddField("Order", "note", models.TextField(null=True)),
        # It takes a while, so that a Pod that did not wait would see the old schema.
        migrations.RunSQL("SELECT * FROM no_such_table" if IS_BROKEN else "SELECT pg_sleep(8)"),
    )
