from typing import Any

from django.core.management.base import BaseCommand

from shop.models import Order


class Command(BaseCommand):
    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(f"{len(Order.objects.filter(is_shipped=True))} orders shipped")
