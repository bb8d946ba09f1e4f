from celery import Celery
from django.apps import apps

app = Celery("shop", broker="redis://redis")


@app.task(acks_late=True)
def ship(number: int) -> None:
    order = apps.get_model("shop", "Order").objects.get(pk=number)
    order.is_shipped = True
    order.save()
