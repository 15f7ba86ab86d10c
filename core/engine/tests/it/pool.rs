use rsm_engine::{Pool, Wrapper};

use crate::support::*;

#[test]
fn a_handle_is_dead_once_its_wrapper_is_given_back() {
    let mut pool = Pool::new(1);
    let (old, wrapper) = pool.take(host(1)).unwrap();
    wrapper.set([7; 300]);
    assert!(pool.give_back(old));
    let (new, wrapper) = pool.take(host(2)).unwrap();
    assert_eq!((wrapper.bytes(), wrapper.address), (&[][..], host(2)));
    assert!(pool.get(old).is_none() && !pool.give_back(old));
    assert!(pool.get(new).is_some());
}

#[test]
fn a_full_pool_refuses_and_its_wrappers_have_not_moved() {
    let mut pool = Pool::new(1);
    let (first, wrapper) = pool.take(host(1)).unwrap();
    let place = wrapper as *const Wrapper;
    while pool.take(host(1)).is_some() {}
    assert_eq!(pool.in_use(), Pool::CAPACITY);
    assert!(std::ptr::eq(pool.get(first).unwrap(), place));
    pool.give_back(first);
    assert!(pool.take(host(1)).is_some());
}

#[test]
fn pools_with_other_seeds_give_other_handles() {
    let first = |seed| Pool::new(seed).take(host(1)).unwrap().0;
    assert_ne!(first(1), first(2));
}

#[test]
fn a_wrapper_behaves_as_a_vector_on_both_sides_of_one_packet() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut wrapper, mut model) = (Wrapper::new(host(1)), Vec::new());
    for _ in 0..5_000 {
        let len = random.choice([0, 1, 24, 255, 256, 257, 700]).unwrap();
        let bytes: Vec<u8> = (0..len).map(|_| random.u8(1..)).collect();
        match random.u8(..3) {
            0 => {
                wrapper.resize(len);
                model.resize(len, 0);
            }
            1 => {
                wrapper.extend(&bytes);
                model.extend(bytes);
            }
            _ => {
                wrapper.set(&bytes);
                model = bytes;
            }
        }
        assert_eq!(wrapper.bytes(), model);
    }
}
