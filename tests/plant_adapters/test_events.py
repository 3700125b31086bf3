import asyncio
import json
import logging
import pickle
import threading

from plant_adapters.events import ERROR, EventKind, kind_of, listening


class HeaterEvent(EventKind, topic="heater"):
    TOO_HOT = ERROR, "The block is at {celsius:.0f} C.", "Check the fan."


def test_an_event_is_data_and_its_own_sentence(caplog):
    event = pickle.loads(pickle.dumps(HeaterEvent.TOO_HOT(celsius=91.2)))
    assert (kind_of(event), event.values) == (HeaterEvent.TOO_HOT, {"celsius": 91.2})
    assert json.dumps(event) == '"The block is at 91 C. Check the fan."'
    assert kind_of("A plug-in's words.") is None
    event.emit()
    assert caplog.record_tuples == [("adhdp.heater", ERROR, event)]


def test_events_are_heard_with_logging_switched_off():
    heard = []
    logging.disable()
    try:
        with listening(heard.append):
            HeaterEvent.TOO_HOT.emit(celsius=1)
    finally:
        logging.disable(logging.NOTSET)
    HeaterEvent.TOO_HOT.emit(celsius=2)
    assert [event.values for event in heard] == [{"celsius": 1}]


def test_what_a_plug_in_logs_from_its_own_thread_is_an_event():
    heard = []
    with listening(heard.append):
        thread = threading.Thread(target=logging.getLogger("adhdp.oven").info, args=("{%d}", 5))
        thread.start()
        thread.join()
    assert [(event, event.topic, event.level) for event in heard] == [("{5}", "oven", logging.INFO)]


async def test_two_runs_in_a_process_do_not_hear_each_other():
    async def run(celsius):
        heard = []
        with listening(heard.append):
            await asyncio.sleep(0)
            HeaterEvent.TOO_HOT.emit(celsius=celsius)
            await asyncio.sleep(0)
        return [event.values["celsius"] for event in heard]

    assert await asyncio.gather(run(1), run(2)) == [[1], [2]]
