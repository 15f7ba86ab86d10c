// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * A virtual InfiniBand adapter, for tests inside a virtual machine only.
 *
 * It has one port, and kernel verbs for QP0, QP1 and UD queue pairs. Its cable and its firmware are the program that
 * holds /dev/vhca. There is no DMA device, so the addresses in work requests are kernel pointers.
 */
#include <linux/interrupt.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/skbuff.h>
#include <linux/version.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

#include "vhca.h"

#define MAX_SGE 20
#define MAX_WR 16384
#define MAX_UNREAD 65536
#define GRH_SIZE 40
#define MAD_SIZE 256

struct hca {
	struct ib_device ib;
	bool registered, unplugged;
	spinlock_t lock; /* the port, and every queue of the adapter */
	struct vhca_port port;
	struct list_head qps, groups;
	u32 last_qpn;
	struct sk_buff_head unread;
	wait_queue_head_t wait;
	struct mutex writing, asking;
	u32 serial;  /* of the local SMP under way */
	int answer_len; /* -1 until it is answered */
	u8 answer[MAD_SIZE];
};

struct pd { struct ib_pd ib; };
struct ah { struct ib_ah ib; struct rdma_ah_attr attr; union ib_gid sgid; };
struct cq { struct ib_cq ib; struct list_head done; bool armed; struct tasklet_struct interrupt; };
struct qp {
	struct ib_qp ib;
	struct list_head link, buffers;
	enum ib_qp_state state;
	u32 qkey;
	u16 pkey_index;
	bool signal_all;
};

/* A receive buffer, which later moves to a completion queue; or a send's completion. */
struct work { struct list_head link; struct ib_wc wc; int sges; struct ib_sge sge[]; };
struct group { struct list_head link; struct qp *qp; union ib_gid mgid; };

#define OURS(type, pointer) container_of(pointer, struct type, ib)
#define HCA(object) OURS(hca, (object)->device)

static struct miscdevice vhca_misc;

/* ---- Messages to the wire ---- */

static struct sk_buff *new_message(u32 type, size_t size)
{
	struct sk_buff *message = alloc_skb(size, GFP_ATOMIC);

	if (message)
		*(u32 *)skb_put_zero(message, size) = type;
	return message;
}

static void to_wire(struct hca *hca, struct sk_buff *message)
{
	if (hca->unplugged || skb_queue_len(&hca->unread) >= MAX_UNREAD) {
		dev_kfree_skb_any(message);
		return;
	}
	skb_queue_tail(&hca->unread, message);
	wake_up(&hca->wait);
}

/* ---- The device and its port ---- */

static int query_device(struct ib_device *ib, struct ib_device_attr *attr, struct ib_udata *udata)
{
	*attr = (struct ib_device_attr){
		.sys_image_guid = ib->node_guid,
		.kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
		.max_qp = 1024, .max_cq = 1024, .max_pd = 1024, .max_ah = 65536,
		.max_qp_wr = MAX_WR, .max_cqe = 4 * MAX_WR,
		.max_send_sge = MAX_SGE, .max_recv_sge = MAX_SGE,
		.max_mcast_grp = 1024, .max_mcast_qp_attach = 64,
		.max_pkeys = VHCA_PKEYS,
	};
	return 0;
}

static int query_port(struct ib_device *ib, u32 number, struct ib_port_attr *attr)
{
	struct vhca_port *port = &OURS(hca, ib)->port;

	*attr = (struct ib_port_attr){
		.state = port->state, .phys_state = port->phys_state,
		.lid = port->lid, .lmc = port->lmc, .sm_lid = port->sm_lid, .sm_sl = port->sm_sl,
		.max_mtu = IB_MTU_4096, .active_mtu = port->mtu, .max_msg_sz = VHCA_MTU,
		.gid_tbl_len = VHCA_GUIDS, .pkey_tbl_len = VHCA_PKEYS,
		.port_cap_flags = port->caps, .subnet_timeout = port->subnet_timeout,
		.max_vl_num = 4, .active_width = IB_WIDTH_4X, .active_speed = IB_SPEED_QDR,
	};
	return 0;
}

static int port_immutable(struct ib_device *ib, u32 number, struct ib_port_immutable *fixed)
{
	*fixed = (struct ib_port_immutable){
		.pkey_tbl_len = VHCA_PKEYS, .gid_tbl_len = VHCA_GUIDS,
		.core_cap_flags = RDMA_CORE_PORT_IBA_IB, .max_mad_size = IB_MGMT_MAD_SIZE,
	};
	return 0;
}

static int query_pkey(struct ib_device *ib, u32 number, u16 index, u16 *pkey)
{
	if (index >= VHCA_PKEYS)
		return -EINVAL;
	*pkey = OURS(hca, ib)->port.pkeys[index];
	return 0;
}

static int query_gid(struct ib_device *ib, u32 number, int index, union ib_gid *gid)
{
	struct vhca_port *port = &OURS(hca, ib)->port;

	if (index >= VHCA_GUIDS)
		return -EINVAL;
	gid->global.subnet_prefix = cpu_to_be64(port->prefix);
	gid->global.interface_id = cpu_to_be64(port->guids[index]);
	return 0;
}

/* Does not wait: ib_cm calls it while the wire is still inside the write that plugs the adapter in. */
static int modify_port(struct ib_device *ib, u32 number, int mask, struct ib_port_modify *change)
{
	struct sk_buff *message = new_message(VHCA_CAPS, sizeof(struct vhca_caps));
	struct vhca_caps *caps;

	if (!message)
		return -ENOMEM;
	caps = (void *)message->data;
	caps->set = change->set_port_cap_mask;
	caps->clear = change->clr_port_cap_mask;
	to_wire(OURS(hca, ib), message);
	return 0;
}

/* A firmware command. As on ConnectX, the agent takes Get, Set and TrapRepress, and leaves SMInfo to a manager. */
static int process_mad(struct ib_device *ib, int flags, u32 number, const struct ib_wc *wc, const struct ib_grh *grh,
		       const struct ib_mad *in, struct ib_mad *out, size_t *out_size, u16 *out_pkey_index)
{
	const struct ib_mad_hdr *header = &in->mad_hdr;
	struct hca *hca = OURS(hca, ib);
	struct vhca_packet *packet;
	struct sk_buff *message;
	int len;

	if (header->mgmt_class != IB_MGMT_CLASS_SUBN_LID_ROUTED &&
	    header->mgmt_class != IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		return wc ? IB_MAD_RESULT_SUCCESS : IB_MAD_RESULT_FAILURE; /* no wc: sysfs wants counters */
	if (header->attr_id == IB_SMP_ATTR_SM_INFO ||
	    (header->method != IB_MGMT_METHOD_GET && header->method != IB_MGMT_METHOD_SET &&
	     header->method != IB_MGMT_METHOD_TRAP_REPRESS))
		return IB_MAD_RESULT_SUCCESS;

	message = new_message(VHCA_LOCAL_SMP, VHCA_HEADER + MAD_SIZE);
	if (!message)
		return IB_MAD_RESULT_FAILURE;
	packet = (void *)message->data;
	packet->len = MAD_SIZE;
	memcpy(packet->data, in, MAD_SIZE);

	mutex_lock(&hca->asking);
	spin_lock_irq(&hca->lock);
	packet->serial = ++hca->serial;
	hca->answer_len = -1;
	spin_unlock_irq(&hca->lock);
	to_wire(hca, message);
	wait_event_timeout(hca->wait, READ_ONCE(hca->answer_len) >= 0 || hca->unplugged, 10 * HZ);
	spin_lock_irq(&hca->lock);
	len = hca->answer_len;
	if (len > 0)
		memcpy(out, hca->answer, MAD_SIZE);
	spin_unlock_irq(&hca->lock);
	mutex_unlock(&hca->asking);

	if (len < 0)
		return IB_MAD_RESULT_FAILURE;
	return IB_MAD_RESULT_SUCCESS | (len ? IB_MAD_RESULT_REPLY : IB_MAD_RESULT_CONSUMED);
}

/* ---- Protection domains, memory and addresses ---- */

static int keep_pd(struct ib_pd *pd, struct ib_udata *udata) { return 0; }

/* ib_core lets no kernel client near a device that lacks these three. */
static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access) { return ERR_PTR(-EOPNOTSUPP); }
static int dereg_mr(struct ib_mr *mr, struct ib_udata *udata) { return 0; }
static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 len, u64 address, int access, struct ib_udata *udata)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static int create_ah(struct ib_ah *ib, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	struct ah *ah = OURS(ah, ib);

	ah->attr = *init->ah_attr;
	if (ah->attr.ah_flags & IB_AH_GRH)
		ah->sgid = ah->attr.grh.sgid_attr->gid;
	ah->attr.grh.sgid_attr = NULL;
	return 0;
}

/* The MAD layer needs this to match a reply with its request. */
static int query_ah(struct ib_ah *ib, struct rdma_ah_attr *attr)
{
	*attr = OURS(ah, ib)->attr;
	return 0;
}

static int destroy_ah(struct ib_ah *ib, u32 flags) { return 0; }

/* ---- Completion queues ---- */

static void interrupt(struct tasklet_struct *tasklet)
{
	struct cq *cq = from_tasklet(cq, tasklet, interrupt);

	if (cq->ib.comp_handler)
		cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
}

/* The caller holds the lock. */
static void finish(struct ib_cq *ib, struct work *work)
{
	struct cq *cq = OURS(cq, ib);

	list_move_tail(&work->link, &cq->done);
	if (cq->armed)
		tasklet_schedule(&cq->interrupt);
	cq->armed = false;
}

/* Frees the work of one queue pair, or of all. */
static void discard(struct list_head *list, struct ib_qp *only)
{
	struct work *work, *next;

	list_for_each_entry_safe(work, next, list, link) {
		/* cppcheck-suppress uninitvar ; the list macro sets it */
		if (only && work->wc.qp != only)
			continue;
		list_del(&work->link);
		kfree(work);
	}
}

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 11, 0)
static int create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr, struct uverbs_attr_bundle *user)
#else
static int create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr, struct ib_udata *user)
#endif
{
	ib->cqe = attr->cqe;
	INIT_LIST_HEAD(&OURS(cq, ib)->done);
	tasklet_setup(&OURS(cq, ib)->interrupt, interrupt);
	return 0;
}

static int destroy_cq(struct ib_cq *ib, struct ib_udata *udata)
{
	tasklet_kill(&OURS(cq, ib)->interrupt);
	discard(&OURS(cq, ib)->done, NULL);
	return 0;
}

static int poll_cq(struct ib_cq *ib, int room, struct ib_wc *wc)
{
	struct list_head *done = &OURS(cq, ib)->done;
	unsigned long flags;
	int count;

	spin_lock_irqsave(&HCA(ib)->lock, flags);
	for (count = 0; count < room && !list_empty(done); count++) {
		struct work *work = list_first_entry(done, struct work, link);

		wc[count] = work->wc;
		list_del(&work->link);
		kfree(work);
	}
	spin_unlock_irqrestore(&HCA(ib)->lock, flags);
	return count;
}

static int req_notify_cq(struct ib_cq *ib, enum ib_cq_notify_flags how)
{
	unsigned long flags;
	int missed;

	spin_lock_irqsave(&HCA(ib)->lock, flags);
	OURS(cq, ib)->armed = true;
	missed = (how & IB_CQ_REPORT_MISSED_EVENTS) && !list_empty(&OURS(cq, ib)->done);
	spin_unlock_irqrestore(&HCA(ib)->lock, flags);
	return missed;
}

/* ---- Queue pairs ---- */

static int create_qp(struct ib_qp *ib, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct hca *hca = HCA(ib);
	struct qp *qp = OURS(qp, ib);
	enum ib_qp_type type = init->qp_type;

	if ((type != IB_QPT_SMI && type != IB_QPT_GSI && type != IB_QPT_UD) || init->srq || init->create_flags)
		return -EOPNOTSUPP;
	INIT_LIST_HEAD(&qp->buffers);
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	spin_lock_irq(&hca->lock);
	ib->qp_num = type == IB_QPT_SMI ? 0 : type == IB_QPT_GSI ? 1 : ++hca->last_qpn;
	list_add_tail(&qp->link, &hca->qps);
	spin_unlock_irq(&hca->lock);
	return 0;
}

static void flush(struct qp *qp)
{
	struct work *work, *next;

	list_for_each_entry_safe(work, next, &qp->buffers, link) {
		work->wc.status = IB_WC_WR_FLUSH_ERR;
		/* cppcheck-suppress uninitvar ; the list macro sets it */
		finish(qp->ib.recv_cq, work);
	}
}

static int modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct qp *qp = OURS(qp, ib);
	enum ib_qp_state state = mask & IB_QP_STATE ? attr->qp_state : qp->state;

	if (!ib_modify_qp_is_ok(qp->state, state, ib->qp_type, mask) ||
	    (mask & IB_QP_PKEY_INDEX && attr->pkey_index >= VHCA_PKEYS))
		return -EINVAL;
	spin_lock_irq(&HCA(ib)->lock);
	qp->state = state;
	if (mask & IB_QP_QKEY)
		qp->qkey = attr->qkey;
	if (mask & IB_QP_PKEY_INDEX)
		qp->pkey_index = attr->pkey_index;
	if (state == IB_QPS_ERR)
		flush(qp);
	if (state == IB_QPS_RESET)
		discard(&qp->buffers, NULL);
	spin_unlock_irq(&HCA(ib)->lock);
	return 0;
}

static int query_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_qp_init_attr *init)
{
	struct qp *qp = OURS(qp, ib);

	*attr = (struct ib_qp_attr){ .qp_state = qp->state, .qkey = qp->qkey, .pkey_index = qp->pkey_index };
	*init = (struct ib_qp_init_attr){ .qp_type = ib->qp_type };
	return 0;
}

/* Removes one attachment, or with no MGID all of the queue pair's. The caller holds the lock. */
static int leave(struct qp *qp, union ib_gid *mgid)
{
	struct group *group, *next;
	int result = -EINVAL;

	list_for_each_entry_safe(group, next, &HCA(&qp->ib)->groups, link) {
		if (group->qp != qp || (mgid && memcmp(mgid, &group->mgid, sizeof(*mgid))))
			continue;
		list_del(&group->link);
		kfree(group);
		result = 0;
	}
	return result;
}

static int destroy_qp(struct ib_qp *ib, struct ib_udata *udata)
{
	struct qp *qp = OURS(qp, ib);

	spin_lock_irq(&HCA(ib)->lock);
	list_del(&qp->link);
	leave(qp, NULL);
	discard(&qp->buffers, NULL);
	discard(&OURS(cq, ib->send_cq)->done, ib);
	discard(&OURS(cq, ib->recv_cq)->done, ib);
	spin_unlock_irq(&HCA(ib)->lock);
	return 0;
}

static int attach_mcast(struct ib_qp *ib, union ib_gid *mgid, u16 mlid)
{
	struct group *group = kmalloc(sizeof(*group), GFP_KERNEL);

	if (!group)
		return -ENOMEM;
	*group = (struct group){ .qp = OURS(qp, ib), .mgid = *mgid };
	spin_lock_irq(&HCA(ib)->lock);
	leave(group->qp, mgid);
	list_add(&group->link, &HCA(ib)->groups);
	spin_unlock_irq(&HCA(ib)->lock);
	return 0;
}

static int detach_mcast(struct ib_qp *ib, union ib_gid *mgid, u16 mlid)
{
	int result;

	spin_lock_irq(&HCA(ib)->lock);
	result = leave(OURS(qp, ib), mgid);
	spin_unlock_irq(&HCA(ib)->lock);
	return result;
}

/* ---- Sending ---- */

static struct work *new_work(struct ib_qp *qp, u64 id, enum ib_wc_opcode opcode, int sges)
{
	struct work *work = kzalloc(struct_size(work, sge, sges), GFP_ATOMIC);

	if (work) {
		INIT_LIST_HEAD(&work->link);
		work->wc = (struct ib_wc){ .wr_id = id, .qp = qp, .opcode = opcode, .port_num = 1 };
		work->sges = sges;
	}
	return work;
}

static void write_grh(struct vhca_packet *packet, const struct ah *ah)
{
	const struct ib_global_route *route = &ah->attr.grh;
	struct ib_grh *grh = (void *)packet->grh;

	packet->has_grh = 1;
	grh->version_tclass_flow = cpu_to_be32(6 << 28 | route->traffic_class << 20 | route->flow_label);
	grh->paylen = cpu_to_be16(12 + 8 + ALIGN(packet->len, 4) + 4); /* BTH, DETH, data, ICRC */
	grh->next_hdr = 0x1b;
	grh->hop_limit = route->hop_limit;
	grh->sgid = ah->sgid;
	grh->dgid = route->dgid;
}

static enum ib_wc_status transmit(struct qp *qp, const struct ib_ud_wr *ud)
{
	struct hca *hca = HCA(&qp->ib);
	const struct ah *ah = OURS(ah, ud->ah);
	u16 index = qp->ib.qp_type == IB_QPT_GSI ? ud->pkey_index : qp->pkey_index;
	struct vhca_packet *packet;
	struct sk_buff *message;
	size_t len = 0;
	int i;

	for (i = 0; i < ud->wr.num_sge; i++)
		len += ud->wr.sg_list[i].length;
	if (len > VHCA_MTU)
		return IB_WC_LOC_LEN_ERR;
	if (index >= VHCA_PKEYS)
		return IB_WC_LOC_QP_OP_ERR;
	message = new_message(VHCA_PACKET, VHCA_HEADER + len);
	if (!message)
		return IB_WC_GENERAL_ERR;

	packet = (void *)message->data;
	packet->dlid = rdma_ah_get_dlid(&ah->attr);
	packet->slid = hca->port.lid | (rdma_ah_get_path_bits(&ah->attr) & ((1 << hca->port.lmc) - 1));
	packet->sl = ah->attr.sl;
	packet->pkey = hca->port.pkeys[index];
	packet->qkey = ud->remote_qkey & 0x80000000 ? qp->qkey : ud->remote_qkey;
	packet->dest_qp = ud->remote_qpn;
	packet->src_qp = qp->ib.qp_num;
	if (qp->ib.qp_type == IB_QPT_SMI) {
		packet->vl = 15;
		if (packet->dlid == 0xffff)
			packet->slid = 0xffff;
	}
	for (i = 0; i < ud->wr.num_sge; i++) {
		const struct ib_sge *sge = &ud->wr.sg_list[i];

		memcpy(packet->data + packet->len, (void *)(uintptr_t)sge->addr, sge->length);
		packet->len += sge->length;
	}
	if (ah->attr.ah_flags & IB_AH_GRH)
		write_grh(packet, ah);
	to_wire(hca, message);
	return IB_WC_SUCCESS;
}

static int post_send(struct ib_qp *ib, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	struct qp *qp = OURS(qp, ib);
	unsigned long flags;

	spin_lock_irqsave(&HCA(ib)->lock, flags);
	for (; wr && qp->state >= IB_QPS_RTS && wr->opcode == IB_WR_SEND; wr = wr->next) {
		struct work *work = new_work(ib, wr->wr_id, IB_WC_SEND, 0);

		if (!work)
			break;
		work->wc.status = qp->state == IB_QPS_RTS ? transmit(qp, ud_wr(wr)) : IB_WC_WR_FLUSH_ERR;
		if (work->wc.status || qp->signal_all || wr->send_flags & IB_SEND_SIGNALED)
			finish(ib->send_cq, work);
		else
			kfree(work);
	}
	spin_unlock_irqrestore(&HCA(ib)->lock, flags);
	*bad = wr;
	return wr ? -EINVAL : 0;
}

/* ---- Receiving ---- */

static int post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	struct qp *qp = OURS(qp, ib);
	unsigned long flags;

	spin_lock_irqsave(&HCA(ib)->lock, flags);
	for (; wr && qp->state != IB_QPS_RESET; wr = wr->next) {
		struct work *work = new_work(ib, wr->wr_id, IB_WC_RECV, wr->num_sge);

		if (!work)
			break;
		memcpy(work->sge, wr->sg_list, wr->num_sge * sizeof(*work->sge));
		list_add_tail(&work->link, &qp->buffers);
	}
	if (qp->state == IB_QPS_ERR)
		flush(qp);
	spin_unlock_irqrestore(&HCA(ib)->lock, flags);
	*bad = wr;
	return wr ? -EINVAL : 0;
}

static bool pkeys_match(u16 a, u16 b)
{
	return (a & 0x7fff) && (a & 0x7fff) == (b & 0x7fff) && ((a | b) & 0x8000);
}

/* Fills the queue pair's next buffer, or says why not. */
static int accept(struct hca *hca, struct qp *qp, const struct vhca_packet *packet)
{
	struct work *work = list_first_entry_or_null(&qp->buffers, struct work, link);
	size_t left = GRH_SIZE + packet->len;
	const u8 *from = (const u8 *)packet + offsetof(struct vhca_packet, grh); /* the data follows it */
	int index = qp->pkey_index, i;

	if (qp->state < IB_QPS_RTR || qp->state == IB_QPS_ERR)
		return -ENXIO;
	if (qp->ib.qp_type == IB_QPT_GSI) /* QP1 is in all of the port's partitions */
		for (index = 0; index < VHCA_PKEYS - 1; index++)
			if (pkeys_match(packet->pkey, hca->port.pkeys[index]))
				break;
	if (qp->ib.qp_type != IB_QPT_SMI && !pkeys_match(packet->pkey, hca->port.pkeys[index]))
		return -EACCES;
	if (qp->ib.qp_type != IB_QPT_SMI && packet->qkey != qp->qkey)
		return -EKEYREJECTED;
	if (!work)
		return -ENOBUFS;

	work->wc.byte_len = left;
	for (i = 0; i < work->sges && left; i++) {
		size_t part = min_t(size_t, left, work->sge[i].length);

		memcpy((void *)(uintptr_t)work->sge[i].addr, from, part);
		from += part;
		left -= part;
	}
	work->wc.status = left ? IB_WC_LOC_LEN_ERR : IB_WC_SUCCESS;
	work->wc.src_qp = packet->src_qp;
	work->wc.slid = packet->slid;
	work->wc.sl = packet->sl;
	work->wc.dlid_path_bits = packet->dlid & ((1 << hca->port.lmc) - 1);
	work->wc.pkey_index = index;
	work->wc.wc_flags = packet->has_grh ? IB_WC_GRH : 0;
	finish(qp->ib.recv_cq, work);
	return 0;
}

static int receive(struct hca *hca, const struct vhca_packet *packet)
{
	const struct ib_grh *grh = (const void *)packet->grh;
	struct group *group;
	struct qp *qp;
	int result = -ENXIO;

	local_bh_disable(); /* so that the interrupt comes as this ends */
	spin_lock_irq(&hca->lock);
	if (packet->dest_qp != VHCA_MULTICAST_QP) {
		list_for_each_entry(qp, &hca->qps, link)
			if (qp->ib.qp_num == packet->dest_qp)
				result = accept(hca, qp, packet);
	} else if (packet->has_grh) {
		list_for_each_entry(group, &hca->groups, link)
			if (!memcmp(&group->mgid, &grh->dgid, sizeof(grh->dgid)))
				result = accept(hca, group->qp, packet);
	}
	spin_unlock_irq(&hca->lock);
	local_bh_enable();
	return result;
}

static const struct ib_device_ops verbs = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_UNKNOWN,
	.query_device = query_device, .query_port = query_port, .get_port_immutable = port_immutable,
	.query_pkey = query_pkey, .query_gid = query_gid, .modify_port = modify_port, .process_mad = process_mad,
	.alloc_pd = keep_pd, .dealloc_pd = keep_pd,
	.get_dma_mr = get_dma_mr, .reg_user_mr = reg_user_mr, .dereg_mr = dereg_mr,
	.create_ah = create_ah, .query_ah = query_ah, .destroy_ah = destroy_ah,
	.create_cq = create_cq, .destroy_cq = destroy_cq, .poll_cq = poll_cq, .req_notify_cq = req_notify_cq,
	.create_qp = create_qp, .modify_qp = modify_qp, .query_qp = query_qp, .destroy_qp = destroy_qp,
	.attach_mcast = attach_mcast, .detach_mcast = detach_mcast,
	.post_send = post_send, .post_recv = post_recv,
	INIT_RDMA_OBJ_SIZE(ib_pd, pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_ah, ah, ib),
	INIT_RDMA_OBJ_SIZE(ib_cq, cq, ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, qp, ib),
};

/* ---- The character device ---- */

static int plug_in(struct hca *hca)
{
	struct ib_device *ib = &hca->ib;
	int error;

	ib->node_type = RDMA_NODE_IB_CA;
	ib->node_guid = cpu_to_be64(hca->port.node_guid);
	ib->phys_port_cnt = 1;
	ib->num_comp_vectors = 1;
	ib->dev.parent = vhca_misc.this_device;
	memcpy(ib->node_desc, hca->port.description, sizeof(ib->node_desc));
	ib_set_device_ops(ib, &verbs);
	hca->port.name[sizeof(hca->port.name) - 1] = 0;
	error = ib_register_device(ib, hca->port.name, NULL);
	hca->registered = !error;
	return error;
}

static void raise_if(bool happened, struct hca *hca, enum ib_event_type type)
{
	struct ib_event event = { .device = &hca->ib, .event = type, .element.port_num = 1 };

	if (happened)
		ib_dispatch_event(&event);
}

static int update_port(struct hca *hca, const struct vhca_port *now)
{
	struct vhca_port was = hca->port;
	bool active = now->state == IB_PORT_ACTIVE, was_active = was.state == IB_PORT_ACTIVE;

	spin_lock_irq(&hca->lock);
	hca->port = *now;
	spin_unlock_irq(&hca->lock);
	if (!hca->registered)
		return plug_in(hca);
	raise_if(was_active && !active, hca, IB_EVENT_PORT_ERR);
	raise_if(was.prefix != now->prefix || memcmp(was.guids, now->guids, sizeof(was.guids)), hca,
		 IB_EVENT_GID_CHANGE);
	raise_if(was.lid != now->lid || was.lmc != now->lmc, hca, IB_EVENT_LID_CHANGE);
	raise_if(was.sm_lid != now->sm_lid || was.sm_sl != now->sm_sl, hca, IB_EVENT_SM_CHANGE);
	raise_if(memcmp(was.pkeys, now->pkeys, sizeof(was.pkeys)), hca, IB_EVENT_PKEY_CHANGE);
	raise_if(now->reregister, hca, IB_EVENT_CLIENT_REREGISTER);
	raise_if(active && !was_active, hca, IB_EVENT_PORT_ACTIVE);
	return 0;
}

static int take_answer(struct hca *hca, const struct vhca_packet *packet)
{
	spin_lock_irq(&hca->lock);
	if (packet->serial == hca->serial) {
		hca->answer_len = min_t(int, packet->len, MAD_SIZE);
		memcpy(hca->answer, packet->data, hca->answer_len);
	}
	spin_unlock_irq(&hca->lock);
	wake_up(&hca->wait);
	return 0;
}

/* A packet that no queue pair takes fails the write, so the wire can count it. */
static ssize_t vhca_write(struct file *file, const char __user *from, size_t size, loff_t *offset)
{
	struct hca *hca = file->private_data;
	struct vhca_packet *packet;
	int result = -EINVAL;

	if (size < VHCA_HEADER || size > sizeof(*packet))
		return -EINVAL;
	packet = memdup_user(from, size);
	if (IS_ERR(packet))
		return PTR_ERR(packet);
	mutex_lock(&hca->writing);
	if (packet->type == VHCA_PORT && size == sizeof(struct vhca_port))
		result = update_port(hca, (void *)packet);
	else if (packet->type == VHCA_PACKET && size == VHCA_HEADER + packet->len)
		result = receive(hca, packet);
	else if (packet->type == VHCA_LOCAL_SMP && size == VHCA_HEADER + packet->len)
		result = take_answer(hca, packet);
	mutex_unlock(&hca->writing);
	kfree(packet);
	return result ?: size;
}

/* Never blocks: poll first. */
static ssize_t vhca_read(struct file *file, char __user *to, size_t size, loff_t *offset)
{
	struct hca *hca = file->private_data;
	struct sk_buff *message = skb_dequeue(&hca->unread);
	ssize_t result;

	if (!message)
		return -EAGAIN;
	result = min_t(size_t, size, message->len);
	if (copy_to_user(to, message->data, result))
		result = -EFAULT;
	consume_skb(message);
	return result;
}

static __poll_t vhca_poll(struct file *file, poll_table *table)
{
	struct hca *hca = file->private_data;

	poll_wait(file, &hca->wait, table);
	return EPOLLOUT | (skb_queue_empty(&hca->unread) ? 0 : EPOLLIN);
}

static int vhca_open(struct inode *inode, struct file *file)
{
	struct hca *hca = ib_alloc_device(hca, ib);

	if (!hca)
		return -ENOMEM;
	spin_lock_init(&hca->lock);
	INIT_LIST_HEAD(&hca->qps);
	INIT_LIST_HEAD(&hca->groups);
	skb_queue_head_init(&hca->unread);
	init_waitqueue_head(&hca->wait);
	mutex_init(&hca->writing);
	mutex_init(&hca->asking);
	hca->last_qpn = 0x40;
	file->private_data = hca;
	return 0;
}

static int vhca_release(struct inode *inode, struct file *file)
{
	struct hca *hca = file->private_data;

	hca->unplugged = true;
	wake_up(&hca->wait);
	if (hca->registered)
		ib_unregister_device(&hca->ib);
	skb_queue_purge(&hca->unread);
	ib_dealloc_device(&hca->ib);
	return 0;
}

static const struct file_operations vhca_file = {
	.owner = THIS_MODULE,
	.open = vhca_open, .release = vhca_release, .read = vhca_read, .write = vhca_write, .poll = vhca_poll,
};
static struct miscdevice vhca_misc = { .minor = MISC_DYNAMIC_MINOR, .name = "vhca", .fops = &vhca_file };

module_misc_device(vhca_misc);
MODULE_DESCRIPTION("Virtual InfiniBand adapter for tests");
MODULE_LICENSE("Dual MIT/GPL");
