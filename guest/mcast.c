/*
 * An ordinary libibverbs program that attaches QPs to groups and says who receives.
 * It reads one statement a line from standard input. A QP is any word, and is made at first use.
 *
 *   attach QP GID [LID]    detach QP GID [LID]
 *   send GID [QP]    sends from a QP of its own, or from this one
 *   noloop QP        makes a QP that does not get its own packets
 *   check            sends to each group so far, and names the QPs that do not get what they attached to
 *   mark             prints @mark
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
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_QPS = 256, MAX_JOINS = 1024, RECEIVES = 4, GROUP_LID = 0xc000, QKEY = 0x0b1b };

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

/* Each attach that has ever succeeded. It has no owner once it is detached. */
static struct join {
	struct endpoint *owner;
	union ibv_gid group;
	int lid;
} joins[MAX_JOINS];

static int endpoint_count, join_count, port = 1;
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

static struct ibv_qp *create_qp(unsigned int flags)
{
	struct ibv_qp_init_attr_ex shape = {
		.comp_mask = IBV_QP_INIT_ATTR_PD | (flags ? IBV_QP_INIT_ATTR_CREATE_FLAGS : 0),
		.pd = domain,
		.create_flags = flags,
		.send_cq = sends,
		.recv_cq = receives,
		.cap = { .max_send_wr = 1, .max_recv_wr = RECEIVES, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_UD,
	};
	struct ibv_qp *qp = need(ibv_create_qp_ex(domain->context, &shape), "create a QP");
	struct ibv_qp_attr wanted = { .qp_state = IBV_QPS_INIT, .port_num = port, .qkey = QKEY };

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
	struct ibv_port_attr state;

	check(ibv_query_port(card, port, &state), "query a port");
	port += state.link_layer == IBV_LINK_LAYER_ETHERNET;
	domain = need(ibv_alloc_pd(card), "allocate a protection domain");
	region = need(ibv_reg_mr(domain, &memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE),
		      "register memory");
	sends = need(ibv_create_cq(card, 1, NULL, NULL, 0), "create a CQ");
	receives = need(ibv_create_cq(card, MAX_QPS * RECEIVES, NULL, NULL, 0), "create a CQ");
	sender = create_qp(0);
}

static void post_receive(struct endpoint *to, struct message *buffer)
{
	struct ibv_sge list = { (uintptr_t)buffer, sizeof(*buffer), region->lkey };
	struct ibv_recv_wr request = { .wr_id = list.addr, .sg_list = &list, .num_sge = 1 }, *bad;

	check(ibv_post_recv(to->qp, &request, &bad), "post a receive");
}

static struct endpoint *endpoint_with(const char *name, unsigned int flags)
{
	struct endpoint *found = memory.endpoints;

	for (; found < memory.endpoints + endpoint_count; found++)
		if (found->qp && !strcmp(found->name, name))
			return found;
	if (++endpoint_count > MAX_QPS || strlen(name) >= sizeof(found->name))
		errx(2, "there can be %d QPs, with names of 15 bytes", MAX_QPS);
	strcpy(found->name, name);
	found->qp = create_qp(flags);
	for (int i = 0; i < RECEIVES; i++)
		post_receive(found, &found->inbox[i]);
	printf("QP %s is %#x\n", name, found->qp->qp_num);
	return found;
}

static struct endpoint *endpoint(const char *name)
{
	return endpoint_with(name, 0);
}

static union ibv_gid gid(const char *text)
{
	union ibv_gid parsed;

	if (inet_pton(AF_INET6, text, parsed.raw) != 1)
		errx(2, "%s is not a GID in IPv6 spelling", text);
	return parsed;
}

/* Returns once the card has finished with the packet: a query is a command behind the doorbell. */
static void send_packet(struct ibv_qp *from, union ibv_gid group)
{
	static unsigned char serial;
	struct ibv_ah_attr path = { .grh.dgid = group, .dlid = GROUP_LID, .is_global = 1, .port_num = port };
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
	check(ibv_post_send(from, &request, &bad), "post a send");
	check(ibv_query_qp(from, &state, IBV_QP_STATE, &shape), "query a QP");
	if (ibv_poll_cq(sends, 1, &done) != 1 || done.status != IBV_WC_SUCCESS)
		errx(2, "the send has not completed well");
	check(ibv_destroy_ah(request.wr.ud.ah), "destroy an address");
}

/* Sends a packet, counts each QP's copies of it, and gives their total. */
static int count_copies(struct ibv_qp *from, union ibv_gid group, int copies[MAX_QPS])
{
	int total = 0;
	struct ibv_wc done;

	send_packet(from, group);
	for (; ibv_poll_cq(receives, 1, &done) == 1; total++) {
		struct message *got = (struct message *)(uintptr_t)done.wr_id;
		size_t who = ((char *)got - (char *)memory.endpoints) / sizeof(struct endpoint);

		if (done.status != IBV_WC_SUCCESS || !(done.wc_flags & IBV_WC_GRH) ||
		    done.byte_len != sizeof(*got) || done.src_qp != from->qp_num ||
		    done.qp_num != memory.endpoints[who].qp->qp_num ||
		    memcmp(&got->grh.dgid, &group, sizeof(group)) ||
		    memcmp(got->text, memory.outgoing, sizeof(got->text)))
			errx(2, "QP %s has not received what was sent", memory.endpoints[who].name);
		copies[who]++;
		post_receive(&memory.endpoints[who], got);
	}
	return total;
}

static void print_receivers(struct ibv_qp *from, const char *group)
{
	int copies[MAX_QPS] = { 0 }, total = count_copies(from, gid(group), copies);

	printf("send %s -> received by%s", group, total ? "" : " none");
	for (int who = 0; who < endpoint_count; who++)
		while (copies[who]--)
			printf(" %s", memory.endpoints[who].name);
	putchar('\n');
}

static bool is_same(union ibv_gid one, union ibv_gid other)
{
	return !memcmp(&one, &other, sizeof(one));
}

static int attach_or_detach(struct join join, bool attaches)
{
	int error = (attaches ? ibv_attach_mcast : ibv_detach_mcast)(join.owner->qp, &join.group, join.lid);
	struct join *same = joins;

	while (same < joins + join_count &&
	       !(is_same(same->group, join.group) && same->lid == join.lid && same->owner == join.owner))
		same++;
	if (same < joins + join_count && !attaches && !error)
		same->owner = NULL;
	else if (same == joins + join_count && attaches && !error && join_count < MAX_JOINS)
		joins[join_count++] = join;
	return error;
}

static void check_group(union ibv_gid group)
{
	int copies[MAX_QPS] = { 0 }, expected[MAX_QPS] = { 0 };
	char text[INET6_ADDRSTRLEN];

	count_copies(sender, group, copies);
	for (struct join *join = joins; join < joins + join_count; join++)
		if (join->owner && is_same(join->group, group))
			expected[join->owner - memory.endpoints] = 1;
	for (int who = 0; who < endpoint_count; who++)
		if (copies[who] != expected[who])
			printf("QP %s %s the packets for %s\n", memory.endpoints[who].name,
			       copies[who] ? "gets too many of" : "misses",
			       inet_ntop(AF_INET6, &group, text, sizeof(text)));
}

static void check_groups(void)
{
	if (join_count == MAX_JOINS)
		errx(2, "a check can follow %d attaches", MAX_JOINS - 1);
	for (struct join *join = joins, *first; join < joins + join_count; join++) {
		for (first = joins; !is_same(first->group, join->group);)
			first++;
		if (first == join)
			check_group(join->group);
	}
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
	bool attaches = is(words, count, "attach", 2) || is(words, count, "attach", 3);

	if (attaches || is(words, count, "detach", 2) || is(words, count, "detach", 3)) {
		int lid = count > 3 ? strtol(words[3], NULL, 0) : GROUP_LID;
		struct join join = { endpoint(words[1]), gid(words[2]), lid };

		for (int i = 0; i < count; i++)
			printf("%s ", words[i]);
		fputs("-> ", stdout);
		print_result(attach_or_detach(join, attaches));
	} else if (is(words, count, "send", 1) || is(words, count, "send", 2)) {
		print_receivers(count > 2 ? endpoint(words[2])->qp : sender, words[1]);
	} else if (is(words, count, "noloop", 1)) {
		endpoint_with(words[1], IBV_QP_CREATE_BLOCK_SELF_MCAST_LB);
	} else if (is(words, count, "check", 0)) {
		check_groups();
	} else if (is(words, count, "mark", 0)) {
		puts("@mark");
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
	char *line = NULL, *words[5];
	size_t size;

	setlinebuf(stdout);
	open_card();
	while (getline(&line, &size, stdin) >= 0) {
		int count = 0;

		*strchrnul(line, '#') = 0;
		for (char *word = strtok(line, " \t\r\n"); word && count < 5; word = strtok(NULL, " \t\r\n"))
			words[count++] = word;
		run(words, count);
	}
	return 0;
}
