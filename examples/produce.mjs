// Stores one event in the service. Usage: node produce.mjs ORDER

/**
 * Returns the event's status. Sending the same ID again stores no second copy.
 * @param {{ID: string, Type: string, Payload: unknown}} event
 * @returns {Promise<string>}
 */
async function publish(event) {
  const response = await fetch(`${process.env.BUSWAY_SERVER}/v1/events`, {
    method: "POST",
    headers: {
      Authorization: `Bearer ${process.env.BUSWAY_KEY}`,
      "Content-Type": "application/json",
    },
    body: JSON.stringify(event),
  });
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()).results[0].status;
}

const order = process.argv[2];
console.log(await publish({ ID: `paid-${order}`, Type: "order.paid", Payload: { order } }));
