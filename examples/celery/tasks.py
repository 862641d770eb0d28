"""A Celery application whose workers scale from zero. Run as a script, it sends a burst of tasks."""

import os
import time

from celery import Celery

app = Celery("tasks", broker=os.environ["AMQP_URI"])
# The Autoscaler sees a task only for as long as it is unacked.
app.conf.task_acks_late = True
# The rest stay in the queue, for workers that are still starting.
app.conf.worker_prefetch_multiplier = 1
app.conf.broker_transport_options = {"confirm_publish": True}


@app.task(name="render")
def render(seconds):
    time.sleep(seconds)


if __name__ == "__main__":
    for number in range(20):
        render.delay(1 + number % 5)
