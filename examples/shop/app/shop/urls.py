from django.http import HttpRequest, HttpResponse
from django.urls import path

from shop.models import Order
from shop.tasks import ship


def order(request: HttpRequest) -> HttpResponse:
    placed = Order.objects.create()
    ship.delay(placed.pk)
    return HttpResponse(f"order {placed.pk}\n")


urlpatterns = [path("", lambda request: HttpResponse("ok\n")), path("order", order)]
