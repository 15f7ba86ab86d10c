/*
 * Builds InfiniBand's management datagrams. It needs no library, and brings in the codes and fields
 * of rsm_fields.h. SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Each builder overwrites all RSM_MAD_SIZE bytes of `mad`, and returns where the attribute goes. A
 * request's transaction ID stays 0, so that librsm chooses one.
 */

#ifndef RSM_MAD_H
#define RSM_MAD_H

#include <stddef.h>
#include <string.h>

#include "rsm_fields.h"

/* The common header of a request of any class. The attribute follows the headers of that class. */
static inline void rsm_mad_request(void *mad, uint8_t mgmt_class, uint8_t version, uint8_t method,
                                   uint16_t attribute, uint32_t modifier)
{
    memset(mad, 0, RSM_MAD_SIZE);
    rsm_mad_set_base_version(mad, 1);
    rsm_mad_set_class(mad, mgmt_class);
    rsm_mad_set_class_version(mad, version);
    rsm_mad_set_method(mad, method);
    rsm_mad_set_attribute(mad, attribute);
    rsm_mad_set_modifier(mad, modifier);
}

/* An SMP to be sent to a LID. */
static inline uint8_t *rsm_smp_lid_routed(void *mad, uint8_t method, uint16_t attribute,
                                          uint32_t modifier)
{
    rsm_mad_request(mad, RSM_CLASS_SUBNET_LID_ROUTED, RSM_SMP_VERSION, method, attribute, modifier);
    return rsm_smp_data(mad);
}

/*
 * An SMP that leaves by `ports[0]`, the next node by `ports[1]`, and so on. With no hops it goes to
 * the sender's own node, and `ports` may be NULL. Past RSM_MOST_HOPS it builds nothing, and returns
 * NULL.
 */
static inline uint8_t *rsm_smp_directed(void *mad, uint8_t method, uint16_t attribute,
                                        uint32_t modifier, const uint8_t *ports, size_t hops)
{
    if (hops > RSM_MOST_HOPS)
        return NULL;
    rsm_mad_request(mad, RSM_CLASS_SUBNET_DIRECTED, RSM_SMP_VERSION, method, attribute, modifier);
    rsm_smp_set_dr_slid(mad, RSM_LID_PERMISSIVE);
    rsm_smp_set_dr_dlid(mad, RSM_LID_PERMISSIVE);
    rsm_smp_set_hop_count(mad, (uint8_t)hops);
    if (hops > 0)
        memcpy(rsm_smp_initial_path(mad) + 1, ports, hops);
    return rsm_smp_data(mad);
}

/* The method that answers `method`. */
static inline uint8_t rsm_method_response(uint8_t method)
{
    switch (method) {
    case RSM_METHOD_SET:
        return RSM_METHOD_GET_RESPONSE;
    case RSM_METHOD_TRAP:
        return RSM_METHOD_TRAP_REPRESS;
    case RSM_METHOD_GET_TRACE_TABLE:
        return RSM_METHOD_GET_TABLE_RESPONSE;
    default:
        return (uint8_t)(method | 0x80);
    }
}

/*
 * The reply to an SMP, which holds the request's attribute until that is overwritten. `request` may
 * be `mad` itself. The hop pointer and the return path stay as they arrived, or the reply would
 * never leave a real host.
 */
static inline uint8_t *rsm_smp_reply(void *mad, const void *request, uint16_t status)
{
    memmove(mad, request, RSM_MAD_SIZE);
    rsm_mad_set_method(mad, rsm_method_response(rsm_mad_method(mad)));
    rsm_smp_set_returning(mad, rsm_mad_class(mad) == RSM_CLASS_SUBNET_DIRECTED);
    rsm_smp_set_status(mad, status);
    return rsm_smp_data(mad);
}

/* The first record of an SA message. */
static inline uint8_t *rsm_sa_record(const void *mad)
{
    return rsm_bytes_at(mad, RSM_SA_SIZE);
}

/* A request to the SA. `components` are the RSM_..._BY_... of the fields that the record gives. */
static inline uint8_t *rsm_sa_query(void *mad, uint8_t method, uint16_t attribute,
                                    uint64_t components)
{
    rsm_mad_request(mad, RSM_CLASS_SUBNET_ADMINISTRATION, RSM_SA_VERSION, method, attribute, 0);
    rsm_sa_set_component_mask(mad, components);
    return rsm_sa_record(mad);
}

/*
 * The reply of one packet to an SA request, with room for a record of `record_size` bytes. The
 * request's RMPP header and SM_Key never come back. `request` may be `mad` itself.
 */
static inline uint8_t *rsm_sa_reply(void *mad, const void *request, uint16_t status,
                                    size_t record_size)
{
    uint8_t asked[RSM_SA_SIZE];
    memcpy(asked, request, sizeof asked);
    rsm_mad_request(mad, rsm_mad_class(asked), rsm_mad_class_version(asked),
                    rsm_method_response(rsm_mad_method(asked)), rsm_mad_attribute(asked),
                    rsm_mad_modifier(asked));
    rsm_mad_set_transaction_id(mad, rsm_mad_transaction_id(asked));
    rsm_mad_set_status(mad, status);
    rsm_sa_set_component_mask(mad, rsm_sa_component_mask(asked));
    rsm_sa_set_attribute_offset(mad, (uint16_t)((record_size + 7) / 8));
    return rsm_sa_record(mad);
}

#endif /* RSM_MAD_H */
