apiVersion: v2
name: shop
description: The example shop as a team would ship it, with its database and its policy in one chart
version: 1.0.0
