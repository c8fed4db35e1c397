return {memory()}
