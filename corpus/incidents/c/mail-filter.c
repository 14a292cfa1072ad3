/*
 * Native: a message that is rejected is freed without its body, so nothing points to the body.
 * Fix: call message_free() on that path of filter().
 */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "incident.h"

#define BODY_SIZE 6000
#define RECENT	  256

struct message {
	unsigned int id;
	char *body;
};

static struct message *delivered[RECENT];

static struct message *receive(unsigned int id)
{
	struct message *message = malloc(sizeof(*message));
	char *body = malloc(BODY_SIZE);

	if (!message || !body)
		abort();
	memset(body, '.', BODY_SIZE);
	snprintf(body, BODY_SIZE, "Subject: %s %u\r\n", id % 3 ? "Minutes" : "You have won", id);
	message->id = id;
	message->body = body;
	return message;
}

static void message_free(struct message *message)
{
	if (message)
		free(message->body);
	free(message);
}

static bool filter(struct message *message)
{
	if (strstr(message->body, "You have won")) {
		free(message);
		return false;
	}
	message_free(delivered[message->id % RECENT]);
	delivered[message->id % RECENT] = message;
	return true;
}

int main(void)
{
	for (unsigned int id = 0; id < 60000; id++)
		filter(receive(id));
	wait_for_dump();
}
