/* A healthy server whose connections only the kernel points to, in the data of their epoll events. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#define CONNECTIONS	 200
#define CONNECTION_BYTES 40000

int main(void)
{
	struct epoll_event event = { EPOLLIN };
	int poller = epoll_create1(0);

	for (int i = 0; i < CONNECTIONS; i++) {
		event.data.ptr = calloc(1, CONNECTION_BYTES);
		epoll_ctl(poller, EPOLL_CTL_ADD, eventfd(0, 0), &event);
	}
	event.data.ptr = NULL;
	epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event);
	printf("{\"connections\": %d}\n", CONNECTIONS);
	fflush(stdout);
	while (epoll_wait(poller, &event, 1, -1) < 0)
		continue;
	return 0;
}
