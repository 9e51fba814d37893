/*
 * An ordinary libibverbs program that attaches QPs to groups and says who receives.
 * It reads one statement a line from standard input. A QP is any word, and is made at first use.
 *
 *   attach QP GID    detach QP GID    send GID
 *   qkey QP KEY      gives a QP another Q_Key
 *   flush QP         puts a QP in error, and counts the receives that come back
 *   destroy QP
 *   stay             ends the program, but keeps its QPs until the guest goes
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_QPS = 256, RECEIVES = 4, PORT = 1, GROUP_LID = 0xc000, QKEY = 0x0b1b };

struct message {
	struct ibv_grh grh;
	char text[1000];
};

struct endpoint {
	char name[16];
	struct ibv_qp *qp;
	struct message inbox[RECEIVES];
};

/* All that the card touches, so that one region covers it. */
static struct {
	struct endpoint endpoints[MAX_QPS];
	char outgoing[sizeof(((struct message *)0)->text)];
} memory;

static int endpoint_count;
static struct ibv_pd *domain;
static struct ibv_mr *region;
static struct ibv_cq *sends, *receives;
static struct ibv_qp *sender;

static void *need(void *object, const char *what)
{
	if (!object)
		err(2, "cannot %s", what);
	return object;
}

static void check(int error, const char *what)
{
	if (error)
		errx(2, "cannot %s: %s", what, strerror(error));
}

static void print_result(int error)
{
	puts(error ? strerrorname_np(error) : "ok");
}

static struct ibv_qp *create_qp(void)
{
	struct ibv_qp_init_attr shape = {
		.send_cq = sends,
		.recv_cq = receives,
		.cap = { .max_send_wr = 1, .max_recv_wr = RECEIVES, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_UD,
	};
	struct ibv_qp *qp = need(ibv_create_qp(domain, &shape), "create a QP");
	struct ibv_qp_attr wanted = { .qp_state = IBV_QPS_INIT, .port_num = PORT, .qkey = QKEY };

	check(ibv_modify_qp(qp, &wanted, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY),
	      "initialise a QP");
	wanted.qp_state = IBV_QPS_RTR;
	check(ibv_modify_qp(qp, &wanted, IBV_QP_STATE), "make a QP ready to receive");
	wanted.qp_state = IBV_QPS_RTS;
	check(ibv_modify_qp(qp, &wanted, IBV_QP_STATE | IBV_QP_SQ_PSN), "make a QP ready to send");
	return qp;
}

static void open_card(void)
{
	struct ibv_device **cards = need(ibv_get_device_list(NULL), "list the cards");

	if (!cards[0])
		errx(2, "there is no InfiniBand card");
	struct ibv_context *card = need(ibv_open_device(cards[0]), "open the card");

	domain = need(ibv_alloc_pd(card), "allocate a protection domain");
	region = need(ibv_reg_mr(domain, &memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE),
		      "register memory");
	sends = need(ibv_create_cq(card, 1, NULL, NULL, 0), "create a CQ");
	receives = need(ibv_create_cq(card, MAX_QPS * RECEIVES, NULL, NULL, 0), "create a CQ");
	sender = create_qp();
}

static void post_receive(struct endpoint *to, struct message *buffer)
{
	struct ibv_sge list = { (uintptr_t)buffer, sizeof(*buffer), region->lkey };
	struct ibv_recv_wr request = { .wr_id = list.addr, .sg_list = &list, .num_sge = 1 }, *bad;

	check(ibv_post_recv(to->qp, &request, &bad), "post a receive");
}

static struct endpoint *endpoint(const char *name)
{
	struct endpoint *found = memory.endpoints;

	for (; found < memory.endpoints + endpoint_count; found++)
		if (found->qp && !strcmp(found->name, name))
			return found;
	if (++endpoint_count > MAX_QPS || strlen(name) >= sizeof(found->name))
		errx(2, "there can be %d QPs, with names of 15 bytes", MAX_QPS);
	strcpy(found->name, name);
	found->qp = create_qp();
	for (int i = 0; i < RECEIVES; i++)
		post_receive(found, &found->inbox[i]);
	printf("QP %s is %#x\n", name, found->qp->qp_num);
	return found;
}

static union ibv_gid gid(const char *text)
{
	union ibv_gid parsed;

	if (inet_pton(AF_INET6, text, parsed.raw) != 1)
		errx(2, "%s is not a GID in IPv6 spelling", text);
	return parsed;
}

/* Returns once the card has finished with the packet: a query is a command behind the doorbell. */
static void send_packet(union ibv_gid group)
{
	static unsigned char serial;
	struct ibv_ah_attr path = { .grh.dgid = group, .dlid = GROUP_LID, .is_global = 1, .port_num = PORT };
	struct ibv_sge list = { (uintptr_t)memory.outgoing, sizeof(memory.outgoing), region->lkey };
	struct ibv_send_wr *bad, request = {
		.sg_list = &list,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.ud = { need(ibv_create_ah(domain, &path), "create an address"), 0xffffff, QKEY },
	};
	struct ibv_qp_attr state;
	struct ibv_qp_init_attr shape;
	struct ibv_wc done;

	serial++;
	for (size_t i = 0; i < sizeof(memory.outgoing); i++)
		memory.outgoing[i] = (char)(serial + i);
	check(ibv_post_send(sender, &request, &bad), "post a send");
	check(ibv_query_qp(sender, &state, IBV_QP_STATE, &shape), "query a QP");
	if (ibv_poll_cq(sends, 1, &done) != 1 || done.status != IBV_WC_SUCCESS)
		errx(2, "the send has not completed well");
	check(ibv_destroy_ah(request.wr.ud.ah), "destroy an address");
}

static void print_receivers(union ibv_gid group)
{
	int copies[MAX_QPS] = { 0 }, total = 0;
	struct ibv_wc done;

	for (; ibv_poll_cq(receives, 1, &done) == 1; total++) {
		struct message *got = (struct message *)(uintptr_t)done.wr_id;
		size_t who = ((char *)got - (char *)memory.endpoints) / sizeof(struct endpoint);

		if (done.status != IBV_WC_SUCCESS || !(done.wc_flags & IBV_WC_GRH) ||
		    done.byte_len != sizeof(*got) || done.src_qp != sender->qp_num ||
		    done.qp_num != memory.endpoints[who].qp->qp_num ||
		    memcmp(&got->grh.dgid, &group, sizeof(group)) ||
		    memcmp(got->text, memory.outgoing, sizeof(got->text)))
			errx(2, "QP %s has not received what was sent", memory.endpoints[who].name);
		copies[who]++;
		post_receive(&memory.endpoints[who], got);
	}
	fputs(total ? "received by" : "received by none", stdout);
	for (int who = 0; who < endpoint_count; who++)
		while (copies[who]--)
			printf(" %s", memory.endpoints[who].name);
	putchar('\n');
}

static int flush(struct ibv_qp *qp)
{
	struct ibv_qp_attr wanted = { .qp_state = IBV_QPS_ERR };
	struct ibv_wc done;
	int flushed = 0;

	check(ibv_modify_qp(qp, &wanted, IBV_QP_STATE), "put a QP in error");
	while (ibv_poll_cq(receives, 1, &done) == 1)
		flushed += done.status == IBV_WC_WR_FLUSH_ERR;
	return flushed;
}

static int is(char **words, int count, const char *verb, int arguments)
{
	return count == 1 + arguments && !strcmp(words[0], verb);
}

static void run(char **words, int count)
{
	if (is(words, count, "attach", 2) || is(words, count, "detach", 2)) {
		union ibv_gid group = gid(words[2]);
		struct ibv_qp *qp = endpoint(words[1])->qp;

		printf("%s %s %s -> ", words[0], words[1], words[2]);
		print_result((*words[0] == 'a' ? ibv_attach_mcast : ibv_detach_mcast)(qp, &group, GROUP_LID));
	} else if (is(words, count, "send", 1)) {
		send_packet(gid(words[1]));
		printf("send %s -> ", words[1]);
		print_receivers(gid(words[1]));
	} else if (is(words, count, "qkey", 2)) {
		struct ibv_qp_attr wanted = { .qkey = strtoul(words[2], NULL, 0) };
		struct ibv_qp *qp = endpoint(words[1])->qp;

		printf("qkey %s %#x -> ", words[1], wanted.qkey);
		print_result(ibv_modify_qp(qp, &wanted, IBV_QP_QKEY));
	} else if (is(words, count, "flush", 1)) {
		printf("flush %s -> %d receives flushed\n", words[1], flush(endpoint(words[1])->qp));
	} else if (is(words, count, "destroy", 1)) {
		struct endpoint *doomed = endpoint(words[1]);
		int error = ibv_destroy_qp(doomed->qp);

		doomed->qp = error ? doomed->qp : NULL;
		printf("destroy %s -> ", words[1]);
		print_result(error);
	} else if (is(words, count, "stay", 0)) {
		check(daemon(0, 0) ? errno : 0, "stay");
		pause();
	} else if (count) {
		errx(2, "no such statement: %s with %d more words", words[0], count - 1);
	}
}

int main(void)
{
	char *line = NULL, *words[4];
	size_t size;

	setlinebuf(stdout);
	open_card();
	while (getline(&line, &size, stdin) >= 0) {
		int count = 0;

		*strchrnul(line, '#') = 0;
		for (char *word = strtok(line, " \t\r\n"); word && count < 4; word = strtok(NULL, " \t\r\n"))
			words[count++] = word;
		run(words, count);
	}
	return 0;
}
