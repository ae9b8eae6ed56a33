/* Everything in the core library. */
#ifndef JITSCOPE_JITSCOPE_H
#define JITSCOPE_JITSCOPE_H

#include <jitscope/base.h>
#include <jitscope/code.h>
#include <jitscope/frame.h>
#include <jitscope/hook.h>
#include <jitscope/isa.h>
#include <jitscope/label.h>
#include <jitscope/listener.h>
#include <jitscope/machine.h>
#include <jitscope/positions.h>
#include <jitscope/profile.h>
#include <jitscope/runtime.h>
#include <jitscope/sampler.h>
#include <jitscope/sink.h>
#include <jitscope/stack.h>
#include <jitscope/thread.h>

#endif
